// Package ubjson takes apart the UBJSON of an XGBoost model, and puts it together again.
// Only containers are decoded. What is not changed keeps its bytes.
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

// sizes gives the bytes that follow each marker of a fixed size: null, the bools, a character and the numbers.
var sizes = map[byte]int{'Z': 0, 'T': 0, 'F': 0, 'C': 1, 'i': 1, 'U': 1, 'I': 2, 'l': 4, 'd': 4, 'L': 8, 'D': 8}

// Parse returns the object that a document starts with, or false if there is no whole one.
func Parse(document []byte) (Value, bool) {
	p := parser{rest: document}
	v := p.value(0)
	return v, v.Marker == '{' && !p.broken
}

// Get returns a member of an object, or nil.
func (v *Value) Get(key string) *Value {
	for i := range v.Keys {
		if v.Keys[i] == key {
			return &v.Items[i]
		}
	}
	return nil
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
		out = appendLength(out, len(v.Data)/max(sizes[v.Type], 1))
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

// appendLength writes a count as an int64, however small it is.
func appendLength(out []byte, n int) []byte {
	return binary.BigEndian.AppendUint64(append(out, 'L'), uint64(n))
}

// parser reads a document from the front. Once it is broken, every read gives nothing.
type parser struct {
	rest   []byte
	broken bool
}

// require marks the document as broken unless ok.
func (p *parser) require(ok bool) {
	if !ok {
		p.rest = nil
		p.broken = true
	}
}

// take reads n bytes.
func (p *parser) take(n int) []byte {
	p.require(n <= len(p.rest))
	if p.broken {
		return nil
	}
	taken := p.rest[:n:n]
	p.rest = p.rest[n:]
	return taken
}

func (p *parser) marker() byte {
	if next := p.take(1); next != nil {
		return next[0]
	}
	return 0
}

// accept reads the next byte only if it is marker, and reports whether it was.
func (p *parser) accept(marker byte) bool {
	if len(p.rest) == 0 || p.rest[0] != marker {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// length reads a count, which cannot exceed the bytes that are left.
func (p *parser) length() int {
	n := 0
	for _, b := range p.take(sizes[p.marker()]) {
		n = n<<8 | int(b)
		p.require(n <= len(p.rest))
		if p.broken {
			return 0
		}
	}
	return n
}

func (p *parser) value(depth int) Value {
	const maxDepth = 64
	p.require(depth < maxDepth)
	v := Value{Marker: p.marker()}
	switch v.Marker {
	case 'S':
		v.Data = p.take(p.length())
	case '{':
		for !p.broken && !p.accept('}') {
			v.Keys = append(v.Keys, string(p.take(p.length())))
			v.Items = append(v.Items, p.value(depth+1))
		}
	case '[':
		p.array(&v, depth)
	default:
		size, known := sizes[v.Marker]
		p.require(known)
		v.Data = p.take(size)
	}
	return v
}

// array reads what follows a '[': a type and a count, only a count, or else values up to a ']'.
func (p *parser) array(v *Value, depth int) {
	switch {
	case p.accept('$'):
		v.Type = p.marker()
		p.require(p.accept('#'))
		v.Data = p.take(sizes[v.Type] * p.length())
	case p.accept('#'):
		for n := p.length(); !p.broken && n > 0; n-- {
			v.Items = append(v.Items, p.value(depth+1))
		}
	default:
		for !p.broken && !p.accept(']') {
			v.Items = append(v.Items, p.value(depth+1))
		}
	}
}
