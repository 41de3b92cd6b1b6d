package modelspec_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// setup is a job on a table with the features a, b, n and city, and with any other column that the job names.
// Its label is y unless it names one. It has one validation set.
type setup struct {
	job.Job
	workers int
	initial []byte
	// callerBoosts and resumesLibrary are as in modelspec.Request.
	callerBoosts, resumesLibrary bool
}

// columnTypes has the columns that do not hold floats.
var columnTypes = map[string]arrow.DataType{
	"n":     arrow.PrimitiveTypes.Int64,
	"query": arrow.PrimitiveTypes.Int64,
	"city":  arrow.BinaryTypes.String,
	"word":  arrow.BinaryTypes.String,
	"flag":  arrow.FixedWidthTypes.Boolean,
	"flag2": arrow.FixedWidthTypes.Boolean,
}

func layoutOf(j job.Job) layout.Layout {
	names := []string{"a", "b", "n", "city", j.LabelLower, j.LabelUpper, j.Weight, j.Group, j.SplitBy}
	var fields []arrow.Field
	for _, name := range slices.Concat(names, j.Labels, j.BaseMargin) {
		dataType, ok := columnTypes[name]
		if !ok {
			dataType = arrow.PrimitiveTypes.Float64
		}
		if name != "" {
			fields = append(fields, arrow.Field{Name: name, Type: dataType})
		}
	}
	return layout.OfSchema("data", arrow.NewSchema(fields, nil))
}

// tested is a spec, with the warnings that it has given.
type tested struct {
	*modelspec.Spec
	warnings []string
}

// try makes the spec as a job does, before it reads any row.
func (s setup) try() (*tested, error) {
	j := s.Job
	if j.Labels == nil && j.LabelLower == "" {
		j.Labels = []string{"y"}
	}
	j.Valid = []job.Data{{Name: "valid"}}
	parsed, err := params.Parse(j.Params)
	if err != nil {
		return nil, err
	}
	r := &tested{}
	warn := func(warning string) { r.warnings = append(r.warnings, warning) }
	layouts := []layout.Layout{layoutOf(j), layoutOf(j)}
	request := modelspec.Request{
		Job: j, Params: parsed, InitModel: s.initial, Layouts: layouts, Workers: max(s.workers, 1),
		CallerBoosts: s.callerBoosts, ResumesLibrary: s.resumesLibrary,
	}
	r.Spec, err = modelspec.New(request, library.XGBoost{}, warn)
	return r, err
}

func (s setup) make(t *testing.T) *tested {
	t.Helper()
	r, err := s.try()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// share is what one worker has found in its rows.
type share struct {
	cities, classes []string
	// codes are the values of n, if that is categorical.
	codes []int64
	// labels counts the rows with each label, or with each place in classes.
	labels map[float32]int64
	weight float64
}

// agree completes the spec, for a table of so many rows.
func (r *tested) agree(rows int64, shares ...share) error {
	var found []modelspec.Found
	for _, s := range shares {
		categories := []cgo.Categories{{}, {}, {Ints: s.codes}, {Text: s.cities}}
		found = append(found, modelspec.Found{Categories: categories, Classes: s.classes, LabelRows: s.labels, Weight: s.weight})
	}
	agreed, err := r.Agree(found, rows)
	if err == nil {
		r.Spec = agreed
	}
	return err
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	typed, ok := errors.AsType[*job.Error](err)
	if !ok || typed.Kind != job.ErrorInput || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an input error that says: %s", err, want)
	}
}
