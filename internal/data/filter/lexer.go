package filter

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken    tokenKind = iota
	wordToken             // a keyword, or a name without quotes
	nameToken             // a name in double quotes or backticks
	textToken             // text in single quotes
	numberToken           // without its sign
	symbolToken
)

type token struct {
	place
	kind tokenKind
	// text is without quotes.
	text string
}

// is reports whether the token is a keyword or a symbol. A keyword is given in capitals.
func (t token) is(text string) bool {
	// The lengths differ if folding would match a letter outside ASCII, such as the Kelvin sign.
	return (t.kind == wordToken || t.kind == symbolToken) && len(t.text) == len(text) && strings.EqualFold(t.text, text)
}

var (
	numberPrefix = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)
	datePrefix   = regexp.MustCompile(`^\d{4}[-/]\d\d?[-/]\d\d?([ T]\d\d?:[\d:.]+Z?)?`)
	clockPrefix  = regexp.MustCompile(`^\d\d?:\d\d[\d:.]*`)
)

// longSymbols has those of several characters, with some that are not in the language but have a message of their own.
var longSymbols = []string{"<=>", "<=", ">=", "<>", "!=", "==", "&&", "||", "::", "=>", "=<"}

// tokenize splits a predicate's text. The last token is an endToken.
func tokenize(source string) ([]token, error) {
	var tokens []token
	for at := 0; ; {
		start, err := skipBlanks(source, at)
		if err != nil {
			return nil, err
		}
		t, err := readToken(place{source, start, start})
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, t)
		if t.kind == endToken {
			return tokens, nil
		}
		at = t.end
	}
}

// skipBlanks returns the first offset from at that is neither space nor comment.
func skipBlanks(source string, at int) (int, error) {
	for {
		rest := strings.TrimLeftFunc(source[at:], unicode.IsSpace)
		at = len(source) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--"):
			length := strings.IndexAny(rest, "\r\n")
			if length < 0 {
				return len(source), nil
			}
			at += length
		case strings.HasPrefix(rest, "/*"):
			length := strings.Index(rest[2:], "*/")
			if length < 0 {
				return 0, place{source, at, at}.errorf("this comment has no closing */")
			}
			at += length + len("/**/")
		default:
			return at, nil
		}
	}
}

func readToken(at place) (token, error) {
	rest := at.source[at.start:]
	first, size := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return at.token(endToken, 0), nil
	case first == '\'':
		return readQuoted(at, textToken)
	case first == '"', first == '`':
		return readQuoted(at, nameToken)
	case isDigit(rest[0]), first == '.' && len(rest) > 1 && isDigit(rest[1]):
		return readNumber(at)
	case unicode.IsLetter(first), first == '_':
		return at.token(wordToken, wordLength(rest)), nil
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(rest, symbol) {
			return at.token(symbolToken, len(symbol)), nil
		}
	}
	return at.token(symbolToken, size), nil
}

// token returns the token of some length that starts at the place.
func (p place) token(kind tokenKind, length int) token {
	p.end = p.start + length
	return token{place: p, kind: kind, text: p.source[p.start:p.end]}
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// wordLength returns how many bytes at the start of text can be part of a name without quotes.
func wordLength(text string) int {
	rest := strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
	})
	return len(text) - len(rest)
}

// readQuoted reads up to the closing quote. Two quotes in a row stand for one.
func readQuoted(at place, kind tokenKind) (token, error) {
	rest := at.source[at.start:]
	quote := rest[:1]
	for length := 1; ; length++ {
		next := strings.Index(rest[length:], quote)
		if next < 0 {
			return token{}, at.errorf("the quote %s is not closed; to have one inside quotes, write it twice", quote)
		}
		length += next + 1
		if !strings.HasPrefix(rest[length:], quote) {
			t := at.token(kind, length)
			t.text = strings.ReplaceAll(rest[1:length-1], quote+quote, quote)
			return t, nil
		}
	}
}

func readNumber(at place) (token, error) {
	rest := at.source[at.start:]
	if date := datePrefix.FindString(rest); date != "" {
		return token{}, at.errorf("a date needs single quotes; write %s", asText(strings.ReplaceAll(date, "/", "-")))
	}
	if clock := clockPrefix.FindString(rest); clock != "" {
		return token{}, at.errorf("a time needs single quotes; write %s", asText(clock))
	}
	length := len(numberPrefix.FindString(rest))
	if more := wordLength(rest[length:]); more > 0 {
		word := shorten(rest[:length+more])
		return token{}, at.errorf(`%s is not a number; write "%s" for a column, or '%s' for text`, word, word, word)
	}
	return at.token(numberToken, length), nil
}
