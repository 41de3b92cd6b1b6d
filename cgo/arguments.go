package cgo

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"unsafe"
)

// arguments keeps alive what the library reads during a call: C strings, and Go
// buffers whose addresses travel inside JSON, where cgo cannot see them.
type arguments struct {
	pins    runtime.Pinner
	strings []*C.char
}

func (a *arguments) release() {
	a.pins.Unpin()
	for _, s := range a.strings {
		C.free(unsafe.Pointer(s))
	}
	a.strings = nil
}

// text returns s as a C string.
func (a *arguments) text(s string) C.text {
	a.strings = append(a.strings, C.CString(s))
	return a.strings[len(a.strings)-1]
}

func (a *arguments) textf(format string, args ...any) C.text {
	return a.text(fmt.Sprintf(format, args...))
}

// texts returns an array of C strings, and its length. The pointer is valid even if there are none.
func (a *arguments) texts(values []string) (*C.text, C.uint64_t) {
	out := make([]C.text, len(values), len(values)+1)
	for i, s := range values {
		out[i] = a.text(s)
	}
	return unsafe.SliceData(out), C.uint64_t(len(values))
}

// address pins values until a is released, and returns where they start.
func address[T any](a *arguments, values []T) uintptr {
	if len(values) == 0 {
		return 0
	}
	a.pins.Pin(&values[0])
	return uintptr(unsafe.Pointer(&values[0]))
}

// vector describes values in NumPy's array interface.
func vector[T any](a *arguments, typestr string, values []T) string {
	return fmt.Sprintf(`{"data":[%d,true],"typestr":%q,"shape":[%d],"version":3}`, address(a, values), typestr, len(values))
}

// dense describes a table that is stored column after column, in NumPy's array interface.
func (a *arguments) dense(d Dense) (C.text, error) {
	if d.Columns <= 0 || len(d.Values)%d.Columns != 0 {
		return nil, fmt.Errorf("libxgboost: %d values do not fill %d columns", len(d.Values), d.Columns)
	}
	rows := len(d.Values) / d.Columns
	return a.textf(`{"data":[%d,true],"typestr":"<f4","shape":[%d,%d],"strides":[4,%d],"version":3}`,
		address(a, d.Values), rows, d.Columns, 4*max(rows, 1)), nil
}

// columns describes columns in the library's columnar format. One with categories is a pair: their names, and the codes.
func (a *arguments) columns(columns []Column) (C.text, error) {
	parts := make([]string, len(columns))
	for i, column := range columns {
		values := vector(a, "<f4", column.Values)
		switch {
		case len(column.Categories.Ints) > 0:
			parts[i] = "[" + vector(a, "<i8", column.Categories.Ints) + "," + values + "]"
		case len(column.Categories.Text) > 0:
			names, err := a.textCategories(column.Categories.Text)
			if err != nil {
				return nil, fmt.Errorf("libxgboost: feature %d: %w", i, err)
			}
			parts[i] = "[" + names + "," + values + "]"
		default:
			parts[i] = values
		}
	}
	return a.text("[" + strings.Join(parts, ",") + "]"), nil
}

// textCategories describes names as Arrow stores strings: all their bytes, and the offset at which each starts and ends.
func (a *arguments) textCategories(names []string) (string, error) {
	var size int64
	for _, name := range names {
		size += int64(len(name))
	}
	if size > math.MaxInt32 { // The library takes only 32-bit offsets, and aborts on ones that have wrapped around.
		return "", fmt.Errorf("its categories have %d bytes of text, but a model can store at most %d; shorten them", size, math.MaxInt32)
	}
	bytes := make([]byte, 0, size)
	offsets := make([]int32, 1, len(names)+1)
	for _, name := range names {
		bytes = append(bytes, name...)
		offsets = append(offsets, int32(len(bytes)))
	}
	return fmt.Sprintf(`{"offsets":%s,"values":%s}`, vector(a, "<i4", offsets), vector(a, "|i1", bytes)), nil
}

// escapes has the few JSON escapes that the library can read.
var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// quote returns s as a JSON string for the library.
func quote(s string) string { return `"` + escapes.Replace(s) + `"` }
