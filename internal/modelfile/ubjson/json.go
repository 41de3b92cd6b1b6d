package ubjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
)

// AppendJSON adds a sound document to out, in the very JSON that libxgboost writes. That is not quite what package
// encoding/json would give, and the library reads only its own dialect correctly.
func AppendJSON(out, document []byte) []byte { return appendValue(out, NewReader(document)) }

func appendValue(out []byte, r *Reader) []byte {
	opening := r.Peek()
	if opening == '{' || opening == '[' {
		out = append(out, opening)
	}
	items := 0
	separate := func() {
		if items > 0 {
			out = append(out, ',')
		}
		items++
	}
	token := r.Read(func(key []byte) {
		separate()
		if opening == '{' {
			out = append(appendString(out, key), ':')
		}
		out = appendValue(out, r)
	})
	switch token.Marker {
	case '{':
		return append(out, '}')
	case '[':
		for rest, size := token.Data, Size(token.Type); len(rest) > 0; rest = rest[size:] {
			separate()
			out = appendNumber(out, token.Type, rest[:size])
		}
		return append(out, ']')
	case 'S':
		return appendString(out, token.Data)
	case 'T', 'F':
		return strconv.AppendBool(out, token.Marker == 'T')
	case 'Z', 0:
		return append(out, "null"...)
	}
	return appendNumber(out, token.Marker, token.Data)
}

func appendNumber(out []byte, marker byte, data []byte) []byte {
	switch marker {
	case 'd':
		return appendFloat(out, float64(math.Float32frombits(binary.BigEndian.Uint32(data))), 32)
	case 'D':
		return appendFloat(out, math.Float64frombits(binary.BigEndian.Uint64(data)), 64)
	}
	return strconv.AppendInt(out, Integer(marker, data), 10)
}

// appendFloat writes the shortest digits that give the number back, with an exponent as in 1.5E0 and 2E-3.
func appendFloat(out []byte, f float64, bits int) []byte {
	switch {
	case math.IsNaN(f):
		return append(out, "NaN"...)
	case math.IsInf(f, 1):
		return append(out, "Infinity"...)
	case math.IsInf(f, -1):
		return append(out, "-Infinity"...)
	}
	out = strconv.AppendFloat(out, f, 'E', -1, bits)
	exponentAt := bytes.LastIndexByte(out, 'E') + 1
	exponent, _ := strconv.Atoi(string(out[exponentAt:])) // Go has written it with a sign, and at least two digits.
	return strconv.AppendInt(out[:exponentAt], int64(exponent), 10)
}

var escapes = map[byte]string{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func appendString(out, text []byte) []byte {
	out = append(out, '"')
	for i, c := range text {
		switch {
		case bytes.HasPrefix(text[i:], []byte(`\u`)): // The library's reader leaves these two as they are.
			out = append(out, c)
		case escapes[c] != "":
			out = append(out, escapes[c]...)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
