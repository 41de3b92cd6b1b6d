package filter

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// family is a group of types whose values can be compared with each other.
type family int

const (
	nullFamily family = iota // no value at all
	boolFamily
	numberFamily
	instantFamily // dates and timestamps
	clockFamily   // times of day
	durationFamily
	textFamily
	otherFamily // cannot be compared
)

// families says how each family is named in messages, and how its values are read from text.
var families = [otherFamily + 1]struct {
	plural, example string
	parse           func(string) (value, bool)
}{
	boolFamily:     {"bools", "TRUE or FALSE", parseBool},
	numberFamily:   {"numbers", "a number", parseNumber},
	instantFamily:  {"dates or timestamps", "a date or timestamp such as '2024-01-31' or '2024-01-31 09:30:00+01:00'", parseInstant},
	clockFamily:    {"times of day", "a time such as '09:30:00'", parseClock},
	durationFamily: {"durations", "a duration such as '36:00:00'", parseDuration},
	textFamily:     {plural: "text", example: "text"},
}

// comparesWith reports whether two families have one order. Bools count as 0 and 1.
func (f family) comparesWith(g family) bool {
	isNumeric := func(f family) bool { return f == boolFamily || f == numberFamily }
	return f == g && f != otherFamily || isNumeric(f) && isNumeric(g)
}

// value is a literal or a bound. Only one of its fields is set. Times count nanoseconds, from 1970 or from midnight.
type value struct {
	exact *big.Rat
	float float64
	text  string
}

func boolValue(b bool) value {
	if b {
		return value{exact: big.NewRat(1, 1)}
	}
	return value{exact: new(big.Rat)}
}

func (v value) isNaN() bool { return math.IsNaN(v.float) }

// compare orders two values that one domain has adopted. So if only one of them is exact, the other is infinite or NaN.
func (v value) compare(w value) int {
	switch {
	case v.exact == nil || w.exact == nil:
		return cmp.Or(cmp.Compare(floatKey(v.float), floatKey(w.float)), strings.Compare(v.text, w.text))
	case v.exact.IsInt() && w.exact.IsInt(): // Unlike fractions, these compare without allocating.
		return v.exact.Num().Cmp(w.exact.Num())
	}
	return v.exact.Cmp(w.exact)
}

// maxDigits bounds the length of a number and the size of its exponent, and so the cost of exact arithmetic.
const maxDigits = 400

func parseNumber(text string) (value, bool) {
	if len(text) > maxDigits {
		return value{}, false
	}
	approximate, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return value{}, false
	}
	if math.IsNaN(approximate) || math.IsInf(approximate, 0) { // They were spelled out.
		return value{float: approximate}, true
	}
	unsigned := strings.TrimLeft(text, "+-")
	if numberPrefix.FindString(unsigned) != unsigned { // Go also reads hexadecimal.
		return value{}, false
	}
	if _, exponent, ok := strings.Cut(strings.ToLower(text), "e"); ok {
		if n, err := strconv.Atoi(exponent); err != nil || n < -maxDigits || n > maxDigits {
			return value{}, false
		}
	}
	exact, ok := new(big.Rat).SetString(text)
	return value{exact: exact}, ok
}

func parseBool(text string) (value, bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return boolValue(true), true
	case "false", "f", "no", "n", "0":
		return boolValue(false), true
	}
	return value{}, false
}
