// Package rolling makes the folds that respect time.
//
// For K folds, the rows are cut into K+1 stretches by their times, as scikit-learn's TimeSeriesSplit cuts sorted rows.
// Each fold validates on one stretch, and trains on all that comes before it, less a gap.
//
// The times stay on the workers, which only count them between given edges. Those counts are the same however the rows
// are ordered or divided, and so are the folds.
package rolling

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"time"
)

// Time is a value of a time column, without loss. Times are ordered by High, and then by Low.
//
// For an instant, High is the whole seconds since 1970, and Low the nanoseconds. For a number, High is the nearest
// float64, and Low is the rest, which only long integers and decimals have.
type Time struct{ High, Low float64 }

// endOfTime is later than any time of a column.
var endOfTime = Time{High: math.Inf(1)}

// Compare returns -1, 0 or 1 if t is before, at or after other.
func (t Time) Compare(other Time) int {
	switch {
	case t.High < other.High:
		return -1
	case t.High > other.High:
		return 1
	}
	return cmp.Compare(t.Low, other.Low)
}

// Before reports whether t is earlier than other.
func (t Time) Before(other Time) bool { return t.Compare(other) < 0 }

// Scale says what the times of a column are.
type Scale int

// The scales.
const (
	Numbers Scale = iota
	Instants
)

// exact returns a time as a number to calculate with. That of an instant is in seconds.
func (s Scale) exact(t Time) *big.Rat {
	if s == Instants {
		seconds := big.NewRat(int64(t.Low), int64(time.Second))
		return seconds.Add(seconds, big.NewRat(int64(t.High), 1))
	}
	return new(big.Rat).Add(asWritten(t.High), asWritten(t.Low))
}

// timeOf is the inverse of exact. It rounds an instant up to a whole nanosecond, which leaves the same instants before it.
func (s Scale) timeOf(value *big.Rat) Time {
	if s == Instants {
		nanos := new(big.Int).Mul(value.Num(), big.NewInt(-int64(time.Second)))
		nanos.Neg(nanos.Div(nanos, value.Denom())) // Div rounds down, so with both signs turned it rounds up.
		seconds, rest := nanos.DivMod(nanos, big.NewInt(int64(time.Second)), new(big.Int))
		high, _ := seconds.Float64()
		return Time{High: high, Low: float64(rest.Int64())}
	}
	high, _ := value.Float64()
	if math.IsInf(high, 0) {
		return Time{High: high}
	}
	low, _ := new(big.Rat).Sub(value, asWritten(high)).Float64()
	return Time{High: high, Low: low}
}

// asWritten returns the number that a float stands for. For a fraction that is its shortest decimal, so that 0.4 less 0.1 is 0.3.
func asWritten(v float64) *big.Rat {
	if v == math.Trunc(v) {
		return new(big.Rat).SetFloat64(v)
	}
	value, _ := new(big.Rat).SetString(strconv.FormatFloat(v, 'e', -1, 64))
	return value
}

// format writes a time. An instant is in UTC, and is only a date if asDate is set.
func (s Scale) format(t Time, asDate bool) string {
	switch {
	case s == Instants && asDate:
		return t.instant().Format(time.DateOnly)
	case s == Instants:
		return t.instant().Format(time.RFC3339Nano)
	case t.Low == 0 && math.Abs(t.High) >= 1e21:
		return strconv.FormatFloat(t.High, 'g', -1, 64)
	}
	value := s.exact(t)
	digits, _ := value.FloatPrec()
	return value.FloatString(digits)
}

func (t Time) instant() time.Time { return time.Unix(int64(t.High), int64(t.Low)).UTC() }

const secondsPerDay = 24 * 60 * 60

// isMidnight reports whether an instant is the start of a day in UTC, as all dates are.
func (t Time) isMidnight() bool { return t.Low == 0 && int64(t.High)%secondsPerDay == 0 }
