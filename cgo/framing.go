package cgo

import (
	"bytes"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// wholeJSON reports whether model starts with a complete JSON object. The library's reader can run past
// the end of a truncated one. It only matches braces, because encoding/json refuses the NaNs in a model.
func wholeJSON(model []byte) bool {
	rest, ok := bytes.CutPrefix(model, []byte("{"))
	if !ok || !bytes.HasPrefix(bytes.TrimSpace(rest), []byte(`"`)) {
		return false
	}
	depth, quoted := 1, false
	for i := 0; i < len(rest) && depth > 0; i++ {
		c := rest[i]
		switch {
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
	_, whole := ubjson.Parse(model)
	return whole
}
