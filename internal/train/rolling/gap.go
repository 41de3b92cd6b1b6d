package rolling

import (
	"math/big"
	"regexp"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// gap is the time that a fold leaves out before its stretch. That between instants is in seconds.
type gap struct {
	size  *big.Rat
	scale Scale
}

// Numbers have few enough digits that calculating with them is quick.
const gapNumber = `\d{1,30}(?:\.\d{1,30})?`

var (
	plainGap = regexp.MustCompile(`^` + gapNumber + `(?:[eE][-+]?\d{1,2})?$`)
	gapTerm  = regexp.MustCompile(`^(` + gapNumber + `)(ns|us|ms|s|m|h|d|w)`)
	gapUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second,
		"m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
	}
)

// parseGap reads a plain number, or terms with units such as 1d12h. An empty text is no gap.
func parseGap(text string) (gap, error) {
	if plainGap.MatchString(text) {
		size, _ := new(big.Rat).SetString(text)
		return gap{size: size, scale: Numbers}, nil
	}
	g := gap{size: new(big.Rat), scale: Instants}
	for rest := text; rest != ""; {
		term := gapTerm.FindStringSubmatch(rest)
		if term == nil {
			return g, fault.Input("--gap %q must be a length of time such as 90m, 12h, 7d or 2w, "+
				"or a number that is not negative if the --time column has numbers", text)
		}
		count, _ := new(big.Rat).SetString(term[1])
		g.size.Add(g.size, count.Mul(count, big.NewRat(int64(gapUnits[term[2]]), int64(time.Second))))
		rest = rest[len(term[0]):]
	}
	return g, nil
}

// fits reports whether the gap can be taken from times of a scale.
func (g gap) fits(scale Scale) bool { return g.size.Sign() == 0 || g.scale == scale }
