package structure

import "github.com/xgbrun/xgbrun/internal/modelfile/ubjson"

// textNumber marks a number of JSON, whose Data is its text. UBJSON has this marker for the same purpose.
const textNumber = 'H'

// jsonReader is a ubjson.Reader for libxgboost's JSON. encoding/json cannot read that: it has bare NaN and Infinity.
// Strings keep their escapes.
type jsonReader struct {
	text   []byte
	at     int
	depth  int
	broken bool
}

func (r *jsonReader) Broken() bool { return r.broken }

// Peek returns the UBJSON marker of the next value, or 0 if no value follows.
func (r *jsonReader) Peek() byte {
	switch c := r.skipSpace(); {
	case c >= '0' && c <= '9', c == '-', c == 'N', c == 'I':
		return textNumber
	case c == '{', c == '[':
		return c
	case c == '"':
		return 'S'
	case c == 't':
		return 'T'
	case c == 'f':
		return 'F'
	case c == 'n':
		return 'Z'
	}
	return 0
}

func (r *jsonReader) Read(visit func(key []byte)) ubjson.Token {
	token := ubjson.Token{Marker: r.Peek()}
	switch token.Marker {
	case 0:
		r.require(false)
	case 'S':
		token.Data = r.quoted()
	case '{':
		r.container('}', func([]byte) {
			key := r.quoted()
			r.require(r.accept(':'))
			visit(key)
		})
	case '[':
		r.container(']', visit)
	default:
		token.Data = r.word()
	}
	if r.broken {
		return ubjson.Token{}
	}
	return token
}

// container reads from an opening bracket to the closing one, and calls visit for each of the entries between commas.
func (r *jsonReader) container(closing byte, visit func(key []byte)) {
	r.at++
	if r.accept(closing) {
		return
	}
	r.depth++
	r.require(r.depth < ubjson.MaxDepth)
	for more := !r.broken; more; more = r.accept(',') {
		visit(nil)
	}
	r.require(r.accept(closing))
	r.depth--
}

// quoted reads a string, and returns what is between its quotes.
func (r *jsonReader) quoted() []byte {
	r.require(r.accept('"'))
	for start := r.at; r.at < len(r.text); r.at++ {
		switch r.text[r.at] {
		case '\\':
			r.at++
		case '"':
			r.at++
			return r.text[start : r.at-1]
		}
	}
	r.require(false)
	return nil
}

// word reads a number, a bool or null. The library refuses one that is misspelled.
func (r *jsonReader) word() []byte {
	rest := r.text[r.at:]
	n := 0
	for n < len(rest) && isInWord(rest[n]) {
		n++
	}
	r.at += n
	return rest[:n]
}

func isInWord(c byte) bool {
	return c >= '0' && c <= '9' || c == '.' || c == '-' || c == '+' || c >= 'A' && c <= 'Z' || c >= 'a' && c <= 'z'
}

// skipSpace moves to the next byte that is not white space, and returns it, or 0 at the end.
func (r *jsonReader) skipSpace() byte {
	for ; r.at < len(r.text); r.at++ {
		if c := r.text[r.at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// accept reads the next byte only if it is c, and reports whether it was.
func (r *jsonReader) accept(c byte) bool {
	if r.skipSpace() != c {
		return false
	}
	r.at++
	return true
}

// require marks the document as broken unless ok.
func (r *jsonReader) require(ok bool) {
	if !ok {
		r.at = len(r.text)
		r.broken = true
	}
}
