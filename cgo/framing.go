package cgo

import "bytes"

// wholeJSON reports whether model starts with a JSON object that ends. The library's
// reader can run past the end of one that does not. Go's would refuse the NaNs in a model.
func wholeJSON(model []byte) bool {
	rest, ok := bytes.CutPrefix(model, []byte("{"))
	if !ok || !bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`)) {
		return false
	}
	depth, quoted := 1, false
	for i := 0; i < len(rest) && depth > 0; i++ {
		switch c := rest[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && c == '{':
			depth++
		case !quoted && c == '}':
			depth--
		}
	}
	return depth == 0
}

// wholeUBJSON reports whether model is one complete UBJSON object. The library's
// reader trusts the lengths in it, and reads past the end of a truncated file.
func wholeUBJSON(model []byte) bool {
	s := ubjsonScanner{rest: model}
	return s.take() == '{' && s.value('{', 0) && !s.short
}

var ubjsonSizes = map[byte]int{'Z': 0, 'T': 0, 'F': 0, 'C': 1, 'i': 1, 'U': 1, 'I': 2, 'l': 4, 'd': 4, 'L': 8, 'D': 8}

type ubjsonScanner struct {
	rest  []byte
	short bool
}

func (s *ubjsonScanner) skip(n int) []byte {
	if n < 0 || n > len(s.rest) {
		s.rest, s.short = nil, true
		return nil
	}
	skipped := s.rest[:n]
	s.rest = s.rest[n:]
	return skipped
}

func (s *ubjsonScanner) take() byte {
	if next := s.skip(1); next != nil {
		return next[0]
	}
	return 0
}

func (s *ubjsonScanner) accept(marker byte) bool {
	return len(s.rest) > 0 && s.rest[0] == marker && s.take() == marker
}

// length reads a count, which cannot exceed the bytes that are left.
func (s *ubjsonScanner) length() int {
	n := 0
	for _, b := range s.skip(ubjsonSizes[s.take()]) {
		if n = n<<8 | int(b); n > len(s.rest) {
			s.skip(n)
			return 0
		}
	}
	return n
}

func (s *ubjsonScanner) value(marker byte, depth int) bool {
	const maxDepth = 64
	ok := depth < maxDepth
	switch marker {
	case 'S':
		s.skip(s.length())
	case '{':
		for ok && !s.accept('}') {
			s.skip(s.length())
			ok = s.value(s.take(), depth+1)
		}
	case '[':
		switch {
		case s.accept('$'):
			size := ubjsonSizes[s.take()]
			ok = s.accept('#')
			s.skip(size * s.length())
		case s.accept('#'):
			for n := s.length(); ok && n > 0; n-- {
				ok = s.value(s.take(), depth+1)
			}
		default:
			for ok && !s.accept(']') {
				ok = s.value(s.take(), depth+1)
			}
		}
	default:
		var size int
		size, ok = ubjsonSizes[marker]
		s.skip(size)
	}
	return ok && !s.short
}
