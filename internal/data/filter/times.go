package filter

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// A zone by name is not taken, since the hosts of a job need not agree on what it means.
	instantText = regexp.MustCompile(`(?i)^(\d{4})-(\d\d?)-(\d\d?)(?:[ T]([\d:.]+) ?(?:Z|UTC|GMT|([+-])(\d\d)(?::?([0-5]\d))?)?)?$`)
	elapsedText = regexp.MustCompile(`^(\d{1,12}):([0-5]?\d)(?::([0-5]?\d)(?:\.(\d{1,9}))?)?$`)
)

const day = 24 * time.Hour

// nanoseconds returns whole seconds and some nanoseconds as one value.
func nanoseconds(seconds, nanos int64) value {
	n := big.NewInt(seconds)
	n.Mul(n, big.NewInt(int64(time.Second)))
	return value{exact: new(big.Rat).SetInt(n.Add(n, big.NewInt(nanos)))}
}

// integer reads digits that a pattern has matched. No digits are 0.
func integer(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

func parseDate(text string) (value, bool) {
	if strings.Contains(text, ":") {
		return value{}, false
	}
	return parseInstant(text)
}

// parseInstant reads a date, with or without a time of day and an offset from UTC.
func parseInstant(text string) (value, bool) {
	match := instantText.FindStringSubmatch(text)
	if match == nil {
		return value{}, false
	}
	month, dayOfMonth := time.Month(integer(match[2])), int(integer(match[3]))
	midnight := time.Date(int(integer(match[1])), month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	if midnight.Month() != month || midnight.Day() != dayOfMonth || integer(match[6]) > 23 {
		return value{}, false
	}
	offset := integer(match[6])*3600 + integer(match[7])*60
	if match[5] == "-" {
		offset = -offset
	}
	instant := nanoseconds(midnight.Unix()-offset, 0)
	if match[4] == "" {
		return instant, true
	}
	clock, ok := parseClock(match[4])
	if !ok {
		return value{}, false
	}
	instant.exact.Add(instant.exact, clock.exact)
	return instant, true
}

// parseClock reads a time from 00:00 to 24:00.
func parseClock(text string) (value, bool) {
	v, ok := parseElapsed(text)
	return v, ok && v.exact.Cmp(big.NewRat(int64(day), 1)) <= 0
}

func parseDuration(text string) (value, bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	v, ok := parseElapsed(unsigned)
	if ok && negative {
		v.exact.Neg(v.exact)
	}
	return v, ok
}

// parseElapsed reads hours and minutes, with or without seconds and their fraction.
func parseElapsed(text string) (value, bool) {
	match := elapsedText.FindStringSubmatch(text)
	if match == nil {
		return value{}, false
	}
	seconds := integer(match[1])*3600 + integer(match[2])*60 + integer(match[3])
	return nanoseconds(seconds, integer((match[4] + "000000000")[:9])), true
}
