package filter

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// excerptLength is the most characters of the user's text that a message repeats in one piece.
const excerptLength = 40

// place is a stretch of a predicate's text, in bytes.
type place struct {
	source     string
	start, end int
}

// written returns the text at the place, shortened for a message.
func (p place) written() string { return shorten(p.source[p.start:p.end]) }

// errorf returns an error of one line that points at the place.
func (p place) errorf(format string, args ...any) *job.Error {
	before := []rune(p.source[:p.start])
	context := "near `" + shorten(strings.TrimSpace(p.source[p.start:])) + "`"
	if p.start == len(p.source) {
		tail := strings.TrimSpace(string(before[max(len(before)-excerptLength, 0):]))
		context = "after `" + tail + "`"
	}
	message := fmt.Sprintf("at character %d, %s: %s", len(before)+1, context, fmt.Sprintf(format, args...))
	return fault.Input("%s", strings.Map(printable, message))
}

func printable(r rune) rune {
	if !unicode.IsPrint(r) {
		return ' '
	}
	return r
}

func shorten(text string) string {
	if utf8.RuneCountInString(text) <= excerptLength {
		return text
	}
	return fmt.Sprintf("%.*s...", excerptLength, text)
}

// asText writes text as a literal, for a message.
func asText(text string) string { return "'" + strings.ReplaceAll(shorten(text), "'", "''") + "'" }
