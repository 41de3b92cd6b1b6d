package protocol

import (
	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// Input says how the job's sets are read.
type Input struct {
	// Text is how the job's text files are written. It is in JSON, since gob would lose a pointer to false.
	Text []byte
	// Columns tells which lists and vectors need not be read.
	Columns roles.Choice
	// The rest is as in job.Job.
	PlainFiles          bool
	Where, ValidWhere   string
	AsOf                string
	TableVersions       map[string]string
	AllowMissingColumns bool
}

// Filters reports whether the job reads only some rows.
func (i Input) Filters() bool { return i.Where != "" || i.ValidWhere != "" }

// Predicates parses Where and ValidWhere. One that is not set is nil.
func (i Input) Predicates() (where, validWhere *filter.Predicate, err error) {
	where, whereErr := parseFilter("--where", i.Where)
	validWhere, validErr := parseFilter("--valid-where", i.ValidWhere)
	return where, validWhere, fault.All(whereErr, validErr)
}

func parseFilter(flag, text string) (*filter.Predicate, error) {
	if text == "" {
		return nil, nil
	}
	predicate, err := filter.Parse(text)
	if err != nil {
		return nil, fault.Input("%s: %v", flag, err)
	}
	return predicate, nil
}
