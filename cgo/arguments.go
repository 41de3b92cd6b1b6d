package cgo

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"fmt"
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

func (a *arguments) text(s string) C.text {
	a.strings = append(a.strings, C.CString(s))
	return a.strings[len(a.strings)-1]
}

func (a *arguments) textf(format string, args ...any) C.text {
	return a.text(fmt.Sprintf(format, args...))
}

func (a *arguments) texts(values []string) (*C.text, C.uint64_t) {
	out := make([]C.text, len(values), len(values)+1)
	for i, s := range values {
		out[i] = a.text(s)
	}
	return unsafe.SliceData(out), C.uint64_t(len(values))
}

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

func (a *arguments) dense(d Dense) (C.text, error) {
	if d.Columns <= 0 || len(d.Values)%d.Columns != 0 {
		return nil, fmt.Errorf("libxgboost: %d values do not fill %d columns", len(d.Values), d.Columns)
	}
	rows := len(d.Values) / d.Columns
	return a.textf(`{"data":[%d,true],"typestr":"<f4","shape":[%d,%d],"strides":[4,%d],"version":3}`,
		address(a, d.Values), rows, d.Columns, 4*max(rows, 1)), nil
}

func (a *arguments) columns(columns []Column) C.text {
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = vector(a, "<f4", column.Values)
		switch names := column.Categories; {
		case len(names.Ints) > 0:
			parts[i] = "[" + vector(a, "<i8", names.Ints) + "," + parts[i] + "]"
		case len(names.Text) > 0:
			offsets, bytes := make([]int32, 1, len(names.Text)+1), []byte{}
			for _, name := range names.Text {
				bytes = append(bytes, name...)
				offsets = append(offsets, int32(len(bytes)))
			}
			parts[i] = fmt.Sprintf(`[{"offsets":%s,"values":%s},%s]`, vector(a, "<i4", offsets), vector(a, "|i1", bytes), parts[i])
		}
	}
	return a.text("[" + strings.Join(parts, ",") + "]")
}

// quote writes a JSON string with the few escapes that the library can read.
var quote = func() func(string) string {
	escapes := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
	return func(s string) string { return `"` + escapes.Replace(s) + `"` }
}()
