// Package ubjson takes apart the UBJSON of an XGBoost model, and puts it together again.
// Only containers are decoded. What is not changed keeps its bytes.
//
// Parse holds a whole document. A Reader passes over one without allocating.
package ubjson

import "encoding/binary"

// Value is a part of a document. It points into the document's bytes.
type Value struct {
	// Marker is the value's type: '{', '[', 'S' and so on.
	Marker byte
	// Type is the marker of the numbers in a typed array, and otherwise 0.
	Type byte
	// Data is the bytes of a string, of a number, or of all numbers in a typed array. Numbers are big-endian.
	Data []byte
	// Items is the values of an object or of any other array. Keys names those of an object.
	Items []Value
	Keys  []string
}

// Parse returns the object that a document starts with, or false if there is no whole one.
func Parse(document []byte) (Value, bool) {
	r := NewReader(document)
	v := readValue(r)
	return v, v.Marker == '{' && !r.Broken()
}

// ParseNext returns the value that some sound bytes start with, and its size.
func ParseNext(data []byte) (v Value, size int) {
	r := NewReader(data)
	v = readValue(r)
	return v, len(data) - r.Unread()
}

func readValue(r *Reader) (v Value) {
	isObject := r.Peek() == '{'
	token := r.Read(func(key []byte) {
		if isObject {
			v.Keys = append(v.Keys, string(key))
		}
		v.Items = append(v.Items, readValue(r))
	})
	v.Marker, v.Type, v.Data = token.Marker, token.Type, token.Data
	return v
}

// Get returns a member of an object, or nil. v may be nil.
func (v *Value) Get(key string) *Value {
	if v == nil {
		return nil
	}
	for i := range v.Keys {
		if v.Keys[i] == key {
			return &v.Items[i]
		}
	}
	return nil
}

// List returns Items. v may be nil.
func (v *Value) List() []Value {
	if v == nil {
		return nil
	}
	return v.Items
}

// Walk visits v and all that it holds.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for i := range v.Items {
		v.Items[i].Walk(visit)
	}
}

// Append encodes v as libxgboost does.
func (v *Value) Append(out []byte) []byte {
	out = append(out, v.Marker)
	switch {
	case v.Marker == 'S':
		out = appendLength(out, len(v.Data))
	case v.Type != 0:
		out = append(out, '$', v.Type, '#')
		out = appendLength(out, len(v.Data)/Size(v.Type))
	case v.Marker == '[':
		out = append(out, '#')
		out = appendLength(out, len(v.Items))
	}
	for i := range v.Items {
		if v.Marker == '{' {
			out = appendLength(out, len(v.Keys[i]))
			out = append(out, v.Keys[i]...)
		}
		out = v.Items[i].Append(out)
	}
	if v.Marker == '{' {
		return append(out, '}')
	}
	return append(out, v.Data...)
}

// AppendArrayStart encodes all that comes before the items of an array without a type.
func AppendArrayStart(out []byte, items int) []byte {
	return appendLength(append(out, '[', '#'), items)
}

// appendLength writes a count as an int64, however small it is.
func appendLength(out []byte, n int) []byte {
	return binary.BigEndian.AppendUint64(append(out, 'L'), uint64(n))
}
