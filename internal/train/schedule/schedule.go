// Package schedule reads the text of a job.Schedule, and gives the learning rate of each round.
//
// A round's rate follows from its number alone. So a job that resumes, or goes on for more rounds, gets the same rates.
package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/portable"
	"github.com/xgbrun/xgbrun/job"
)

// The shapes of a schedule. That of a list has no name in the text.
const (
	exponential = "exponential"
	step        = "step"
	linear      = "linear"
	cosine      = "cosine"
	list        = "list"
)

// Schedule gives a factor for each round. The zero value gives 1 for all.
type Schedule struct {
	Shape string
	// A schedule that decays is multiplied by Factor after Every so many rounds, and stays at Min once it gets there.
	Factor, Every, Min float64
	// A linear or cosine schedule goes From one factor To another over so many Rounds.
	From, To, Rounds float64
	// Factors has those of a list.
	Factors []float64
}

// Parse reads a schedule. The empty text gives the zero value.
func Parse(text job.Schedule) (Schedule, error) {
	if text == "" {
		return Schedule{}, nil
	}
	s, err := parse(strings.TrimSpace(string(text)))
	if err != nil {
		return Schedule{}, fault.Input("--eta-schedule: %v", err)
	}
	return s, nil
}

func parse(text string) (Schedule, error) {
	shape, assignments, hasColon := strings.Cut(text, ":")
	s := Schedule{Shape: strings.TrimSpace(shape)}
	var settings []setting
	switch s.Shape {
	case exponential:
		s.Every = 1
		settings = []setting{{"factor", &s.Factor, decay, required}, {"min", &s.Min, fraction, optional}}
	case step:
		settings = []setting{
			{"factor", &s.Factor, decay, required}, {"every", &s.Every, count, required}, {"min", &s.Min, fraction, optional},
		}
	case linear, cosine:
		s.From = 1
		settings = []setting{{"rounds", &s.Rounds, count, required}, {"to", &s.To, factor, optional}, {"from", &s.From, factor, optional}}
	default:
		if !hasColon && strings.ContainsAny(text, "0123456789") {
			return parseList(text)
		}
		shapes := []string{exponential, step, linear, cosine}
		hint := cmp.Or(fault.DidYouMean(s.Shape, shapes), "; use "+strings.Join(shapes, ", ")+", or a list of factors such as 1,0.5")
		return s, fmt.Errorf("unknown shape %q%s", s.Shape, hint)
	}
	err := assign(s.Shape, settings, assignments)
	return s, err
}

func parseList(text string) (Schedule, error) {
	s := Schedule{Shape: list}
	for item := range strings.SplitSeq(strings.Trim(text, "[]"), ",") {
		value, err := factor.read("each factor", item)
		if err != nil {
			return s, err
		}
		s.Factors = append(s.Factors, value)
	}
	return s, nil
}

// domain is the values that a number in a schedule may have.
type domain struct {
	description string
	has         func(v float64) bool
}

// maxFactor is far above any useful factor, and keeps the rate a finite float32.
const maxFactor = 1000

var (
	decay    = domain{"a number above 0 and at most 1", func(v float64) bool { return v > 0 && v <= 1 }}
	fraction = domain{"a number from 0 to 1", func(v float64) bool { return v >= 0 && v <= 1 }}
	factor   = domain{fmt.Sprint("a number from 0 to ", maxFactor), func(v float64) bool { return v >= 0 && v <= maxFactor }}
	count    = domain{"a whole number of at least 1", func(v float64) bool { return v >= 1 && v == math.Trunc(v) && !math.IsInf(v, 0) }}
)

func (d domain) read(name, text string) (float64, error) {
	text = strings.TrimSpace(text)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !d.has(value) {
		return 0, fmt.Errorf("%s must be %s, not %q", name, d.description, text)
	}
	return value, nil
}

// setting is one KEY=VALUE that a shape takes.
type setting struct {
	key      string
	target   *float64
	domain   domain
	required bool
}

const required, optional = true, false

// assign fills in the settings of a shape from text such as "rounds=500,to=0.1".
func assign(shape string, settings []setting, text string) error {
	var keys []string
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	given := map[string]bool{}
	for _, assignment := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		key, value, _ := strings.Cut(assignment, "=")
		key = strings.TrimSpace(key)
		at := slices.Index(keys, key)
		switch {
		case at < 0:
			return fmt.Errorf("%s takes %s=, but not %q", shape, strings.Join(keys, "=, "), assignment)
		case given[key]:
			return fmt.Errorf("%s is given twice", key)
		}
		given[key] = true
		number, err := settings[at].domain.read(key, value)
		if err != nil {
			return err
		}
		*settings[at].target = number
	}
	for _, s := range settings {
		if s.required && !given[s.key] {
			return fmt.Errorf("%s needs %s=, which is %s", shape, s.key, s.domain.description)
		}
	}
	return nil
}

// IsSet reports whether the job has a schedule.
func (s Schedule) IsSet() bool { return s.Shape != "" }

// String returns the text of a schedule, which is the same however it was written. Checkpoints store it, so do not change it.
func (s Schedule) String() string {
	switch s.Shape {
	case exponential:
		return fmt.Sprintf("%s:factor=%v,min=%v", s.Shape, s.Factor, s.Min)
	case step:
		return fmt.Sprintf("%s:factor=%v,every=%.0f,min=%v", s.Shape, s.Factor, s.Every, s.Min)
	case linear, cosine:
		return fmt.Sprintf("%s:rounds=%.0f,from=%v,to=%v", s.Shape, s.Rounds, s.From, s.To)
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Factors), "[]"), " ", ",")
}

// At returns the factor of a round. Rounds count from 0.
func (s Schedule) At(round int) float64 {
	switch s.Shape {
	case exponential, step:
		steps := math.Floor(float64(round) / s.Every)
		return max(portable.Exp(float64(steps*portable.Log(s.Factor))), s.Min)
	case linear, cosine:
		if float64(round) >= s.Rounds {
			return s.To
		}
		progress := float64(round) / s.Rounds
		if s.Shape == cosine {
			progress = float64((1 - portable.CosPi(progress)) / 2)
		}
		return s.From + float64((s.To-s.From)*progress)
	case list:
		return s.Factors[min(round, len(s.Factors)-1)]
	}
	return 1
}

// Rate returns the learning rate of a round, as text for the library.
func (s Schedule) Rate(eta float64, round int) string {
	const negligible = 1e-30 // The library refuses a number that is too small for a float32.
	rate := eta * s.At(round)
	if rate < negligible {
		return "0"
	}
	return strconv.FormatFloat(rate, 'g', -1, 64)
}
