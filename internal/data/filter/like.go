package filter

import (
	"strings"
	"unicode/utf8"
)

// pattern is that of a LIKE, split at each %. It has at least one segment.
type pattern []segment

// segment is the literal pieces of a pattern between two %, with one _ between each two. It has at least one piece.
type segment []string

// compilePattern reports false if the text ends in the middle of an escape. escape is one character, or empty.
func compilePattern(text, escape string) (pattern, bool) {
	var compiled pattern
	var pieces segment
	var piece strings.Builder
	escaped := false
	for _, r := range text {
		switch {
		case !escaped && string(r) == escape:
			escaped = true
		case escaped || r != '%' && r != '_':
			piece.WriteRune(r)
			escaped = false
		default:
			pieces = append(pieces, piece.String())
			piece.Reset()
			if r == '%' {
				compiled = append(compiled, pieces)
				pieces = nil
			}
		}
	}
	return append(compiled, append(pieces, piece.String())), !escaped
}

// matches anchors the first and last segments. Each one between them is best taken as early as it can be, so nothing is retried.
func (p pattern) matches(text string) bool {
	rest, ok := p[0].cutPrefix(text)
	if !ok || len(p) == 1 {
		return ok && rest == ""
	}
	for _, middle := range p[1 : len(p)-1] {
		if rest, ok = middle.cutThroughFirst(rest); !ok {
			return false
		}
	}
	return p[len(p)-1].isSuffix(rest)
}

// cutPrefix returns what follows the segment at the start of text.
func (s segment) cutPrefix(text string) (rest string, ok bool) {
	for i, piece := range s {
		if i > 0 {
			_, size := utf8.DecodeRuneInString(text)
			if size == 0 {
				return "", false
			}
			text = text[size:]
		}
		if text, ok = strings.CutPrefix(text, piece); !ok {
			return "", false
		}
	}
	return text, true
}

// cutThroughFirst returns what follows the first match of the segment in text.
func (s segment) cutThroughFirst(text string) (rest string, ok bool) {
	for {
		start := strings.Index(text, s[0])
		if start < 0 {
			return "", false
		}
		text = text[start:]
		if rest, ok = s.cutPrefix(text); ok || text == "" {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
}

func (s segment) isSuffix(text string) bool {
	for i := len(s) - 1; i > 0; i-- {
		before, ok := strings.CutSuffix(text, s[i])
		if !ok || before == "" {
			return false
		}
		_, size := utf8.DecodeLastRuneInString(before)
		text = before[:len(before)-size]
	}
	return strings.HasSuffix(text, s[0])
}

// isPrefixOnly reports whether the pattern is literal text and one % after it.
func (p pattern) isPrefixOnly() bool {
	return len(p) == 2 && len(p[0]) == 1 && len(p[1]) == 1 && p[1][0] == ""
}

// likeness is LIKE. Its pattern is nil for LIKE NULL.
type likeness struct {
	subject *operand
	pattern pattern
}

func (l *likeness) bind(b *binder) (test, error) {
	if !l.subject.isColumn {
		switch {
		case !l.subject.isTextOrNull():
			return nil, l.subject.errorf("LIKE needs text, which %s is not", l.subject.written())
		case l.subject.family == nullFamily || l.pattern == nil:
			return constant(isNull), nil
		}
		return constant(truthOf(l.pattern.matches(l.subject.value.text))), b.refuseQuotedName(l.subject)
	}
	c, err := b.resolve(l.subject)
	switch {
	case err != nil:
		return nil, err
	case c.family == nullFamily || l.pattern == nil:
		return constant(isNull), nil
	case c.family != textFamily:
		return nil, l.subject.columnErrorf(c.field.Name, "LIKE needs text, but column %q has %s; use =, < or BETWEEN",
			c.field.Name, c.holds())
	}
	return &likeTest{column: c.number, pattern: l.pattern}, nil
}

type likeTest struct {
	column  int
	pattern pattern
}

func (t *likeTest) evaluate(rows *rows, out []truth) {
	for i, text := range rows.keys(t.column).strings {
		out[i] = truthOf(t.pattern.matches(text))
	}
	rows.markNulls(t.column, out)
}

// possible goes by the literal text at the pattern's start. All texts that start with it are next to each other in order.
func (t *likeTest) possible(extents []extent) truths {
	prefix := t.pattern[0][0]
	hasPrefix := func(end *value) bool { return end != nil && strings.HasPrefix(end.text, prefix) }
	return extents[t.column].results(func(i interval) truths {
		switch {
		case i.isPoint():
			return only(truthOf(t.pattern.matches(i.min.text)))
		case i.max != nil && i.max.text < prefix, i.min != nil && i.min.text > prefix && !hasPrefix(i.min):
			return only(isFalse)
		case t.pattern.isPrefixOnly() && hasPrefix(i.min) && hasPrefix(i.max):
			return only(isTrue)
		}
		return only(isTrue) | only(isFalse)
	})
}
