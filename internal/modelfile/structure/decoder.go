package structure

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// source is a document in either encoding. See ubjson.Reader.
type source interface {
	Peek() byte
	Read(visit func(key []byte)) ubjson.Token
	Broken() bool
}

// decoder reads values of the types that its caller expects. It keeps the first problem, and reads on to the end.
type decoder struct {
	source source
	key    string // of the member that is being read, for messages
	err    error
}

// newDecoder tells the encodings apart as the library does: in UBJSON, a letter follows the opening brace.
func newDecoder(file []byte) *decoder {
	rest, isObject := bytes.CutPrefix(file, []byte("{"))
	if isObject && bytes.HasPrefix(bytes.TrimLeft(rest, " \t\r\n"), []byte(`"`)) {
		return &decoder{source: &jsonReader{text: file}}
	}
	return &decoder{source: ubjson.NewReader(file)}
}

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// member says how to read one member of an object.
type member struct {
	key      string
	required bool
	read     func()
}

// Whether a member must be present.
const (
	required = true
	optional = false
)

// object reads the members that are listed, which are at most 64, and skips all others.
func (d *decoder) object(members ...member) {
	name := d.key
	if !d.expect('{', "an object") {
		return
	}
	var seen uint64
	d.source.Read(func(key []byte) {
		i := slices.IndexFunc(members, func(m member) bool { return m.key == string(key) })
		if i < 0 {
			d.skip()
			return
		}
		d.key = members[i].key
		if seen&(1<<i) != 0 { // The library would take the last in JSON, and the first in UBJSON.
			d.failf("%s appears twice", d.key)
		}
		seen |= 1 << i
		members[i].read()
	})
	d.key = name
	for i, m := range members {
		if m.required && seen&(1<<i) == 0 {
			d.failf("%s is missing", m.key)
		}
	}
}

// list reads an array of objects or strings, each with one call of read.
func (d *decoder) list(read func()) {
	if !d.expect('[', "a list") {
		return
	}
	token := d.source.Read(func([]byte) { read() })
	if token.Type != 0 {
		d.failf("%s has numbers where there should be none", d.key)
	}
}

// length skips an array of any type, and returns its length.
func (d *decoder) length() (length int) {
	if !d.expect('[', "a list") {
		return 0
	}
	token := d.source.Read(func([]byte) {
		d.skip()
		length++
	})
	if token.Type != 0 {
		return len(token.Data) / ubjson.Size(token.Type)
	}
	return length
}

// integers reads an array of integers into the memory of buffer.
func (d *decoder) integers(buffer []int32) []int32 {
	buffer = buffer[:0]
	if !d.expect('[', "a list") {
		return buffer
	}
	token := d.source.Read(func([]byte) { buffer = append(buffer, d.integer()) })
	switch {
	case ubjson.IsInteger(token.Type):
		size := ubjson.Size(token.Type)
		buffer = slices.Grow(buffer, len(token.Data)/size)
		for data := range slices.Chunk(token.Data, size) {
			buffer = append(buffer, d.narrow(ubjson.Integer(token.Type, data)))
		}
	case token.Type != 0:
		d.failf("%s has a value that is not an integer", d.key)
	}
	return buffer
}

func (d *decoder) integer() int32 {
	token := d.skip()
	if ubjson.IsInteger(token.Marker) {
		return d.narrow(ubjson.Integer(token.Marker, token.Data))
	}
	n, err := strconv.Atoi(string(token.Data))
	if err != nil || token.Marker != textNumber {
		d.failf("%s has a value that is not an integer", d.key)
	}
	return d.narrow(int64(n))
}

// narrow refuses a number that the library would cut to 32 bits.
func (d *decoder) narrow(n int64) int32 {
	if int64(int32(n)) != n {
		d.failf("%s has the value %d, which is out of range", d.key, n)
	}
	return int32(n)
}

func (d *decoder) text() string {
	if !d.expect('S', "a string") {
		return ""
	}
	return string(d.skip().Data)
}

// count reads a parameter that counts something. The library writes all parameters as strings.
func (d *decoder) count() int {
	text := d.text()
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		d.failf("%s is %.20q, which is not a valid count", d.key, text)
		return 0
	}
	return int(n)
}

// expect reports whether the next value has this marker. If not, it skips the value and fails.
func (d *decoder) expect(marker byte, description string) bool {
	if d.source.Peek() == marker {
		return true
	}
	d.failf("%s is not %s", d.key, description)
	d.skip()
	return false
}

// skip reads a value without looking at what it holds.
func (d *decoder) skip() ubjson.Token {
	if marker := d.source.Peek(); marker != '{' && marker != '[' {
		return d.source.Read(nil) // This spares the allocation of a function for each number.
	}
	return d.source.Read(func([]byte) { d.skip() })
}
