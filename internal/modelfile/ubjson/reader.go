package ubjson

// MaxDepth is how deeply containers may be nested. A model needs about ten levels.
const MaxDepth = 64

// Token is a Value without the values that it holds.
type Token struct {
	Marker, Type byte
	Data         []byte
}

// Size returns the bytes of a number with this marker, or 0 if it is not the marker of a number.
func Size(marker byte) int {
	switch marker {
	case 'i', 'U', 'C':
		return 1
	case 'I':
		return 2
	case 'l', 'd':
		return 4
	case 'L', 'D':
		return 8
	}
	return 0
}

// IsInteger reports whether marker is that of an integer.
func IsInteger(marker byte) bool { return Size(marker) > 0 && marker != 'd' && marker != 'D' }

// Integer decodes the bytes of one integer.
func Integer(marker byte, data []byte) int64 {
	n := int64(int8(data[0]))
	if marker == 'U' {
		n = int64(data[0])
	}
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// Reader reads a document from the front. Once it is broken, every read gives nothing.
type Reader struct {
	rest   []byte
	depth  int
	broken bool
}

// NewReader returns a reader that stands before the document's first value.
func NewReader(document []byte) *Reader { return &Reader{rest: document} }

// Broken reports whether the reader has met invalid bytes, or the end of the document inside a value.
func (r *Reader) Broken() bool { return r.broken }

// Unread returns the number of bytes that are left.
func (r *Reader) Unread() int { return len(r.rest) }

// Skip passes over the next value.
func (r *Reader) Skip() { r.Read(func([]byte) { r.Skip() }) }

// Peek returns the marker of the next value, or 0 at the end.
func (r *Reader) Peek() byte {
	if len(r.rest) == 0 {
		return 0
	}
	return r.rest[0]
}

// Read reads the next value. If that is an object, or an array without a type, Read calls visit before each
// value in it, and visit must read that value. The key is nil in an array.
func (r *Reader) Read(visit func(key []byte)) Token {
	r.depth++
	r.require(r.depth <= MaxDepth)
	token := Token{Marker: r.marker()}
	switch token.Marker {
	case 'S':
		token.Data = r.take(r.length())
	case '{':
		for !r.broken && !r.accept('}') {
			visit(r.take(r.length()))
		}
	case '[':
		token.Type, token.Data = r.array(visit)
	case 'Z', 'T', 'F':
		token.Data = r.take(0)
	default:
		r.require(Size(token.Marker) > 0)
		token.Data = r.take(Size(token.Marker))
	}
	r.depth--
	if r.broken {
		return Token{}
	}
	return token
}

// array reads what follows a '[': a type and a count, only a count, or else values up to a ']'.
func (r *Reader) array(visit func(key []byte)) (numberType byte, numbers []byte) {
	switch {
	case r.accept('$'):
		numberType = r.marker()
		r.require(Size(numberType) > 0 && r.accept('#'))
		numbers = r.take(Size(numberType) * r.length())
	case r.accept('#'):
		for n := r.length(); !r.broken && n > 0; n-- {
			visit(nil)
		}
	default:
		for !r.broken && !r.accept(']') {
			visit(nil)
		}
	}
	return numberType, numbers
}

// length reads a count, which cannot exceed the bytes that are left.
func (r *Reader) length() int {
	marker := r.marker()
	r.require(IsInteger(marker))
	data := r.take(Size(marker))
	if r.broken {
		return 0
	}
	n := Integer(marker, data)
	r.require(n >= 0 && n <= int64(len(r.rest)))
	if r.broken {
		return 0
	}
	return int(n)
}

func (r *Reader) marker() byte {
	marker := r.Peek()
	r.take(1)
	return marker
}

// accept reads the next byte only if it is marker, and reports whether it was.
func (r *Reader) accept(marker byte) bool {
	if r.Peek() != marker {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

// take reads n bytes.
func (r *Reader) take(n int) []byte {
	r.require(n <= len(r.rest))
	if r.broken {
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// require marks the document as broken unless ok.
func (r *Reader) require(ok bool) {
	if !ok {
		r.rest = nil
		r.broken = true
	}
}
