package worker

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/data/keep"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// scoreOptions returns those of a job. columns is as in protocol.ScoreRequest.
func scoreOptions(j job.PredictJob, columns []string) model.ScoreOptions {
	return model.ScoreOptions{
		Output: j.Output, BaseMargin: j.BaseMargin, Rounds: j.Rounds, Columns: columns,
		Missing: slices.Concat(j.Text.Missing, missing.Of(j.Text).Typed()), // A Scorer knows nothing of decimal commas.
	}
}

// checkScoring checks a model against the columns that it is to score, and describes the output.
// The coordinator calls it once, before any worker starts to score.
func checkScoring(task protocol.Predict, columns layout.Layout, warn func(string)) (output tasks.Output, err error) {
	m, err := model.Parse(task.Model, model.Options{Threads: 1})
	if err != nil {
		return output, fault.Locate(err, task.Job.Model, 0)
	}
	defer m.Close()
	return checkLoaded(m, task.Job, columns, warn)
}

// checkLoaded is checkScoring for a model that is loaded.
func checkLoaded(m *model.Model, j job.PredictJob, columns layout.Layout, warn func(string)) (output tasks.Output, err error) {
	scorer, err := m.Scorer(scoreOptions(j, nil))
	if err != nil {
		return output, err
	}
	if columns.First == "" {
		return output, fault.File(strings.Join(j.Data.Paths, ", "), "", "the data has neither rows nor columns")
	}
	features, names, err := checkFeatures(m, scorer, j, columns, warn)
	if err != nil && features == nil {
		return output, err
	}
	problems := []error{err}
	find := columns.Finder()
	var fields []arrow.Field
	for i, name := range j.Keep {
		isKey := slices.Contains(j.PartitionBy, name)
		flag := "--keep"
		if isKey {
			flag = "--partition-by"
		}
		column, err := find(flag, name)
		if err == nil && (scorer.Schema().HasField(name) || slices.Index(j.Keep, name) < i) {
			err = fault.File("", name, "column %q cannot be kept, because the output has one of that name already", name)
		}
		var kept arrow.Field
		if err == nil {
			kept, err = keptField(column, features, j.Out, warn)
		}
		if err == nil && isKey {
			err = parts.CheckKey(kept)
		}
		problems = append(problems, err)
		output.Kept = append(output.Kept, layout.Type{DataType: kept.Type})
		fields = append(fields, kept)
	}
	if err := fault.All(problems...); err != nil {
		return output, err
	}
	output.Columns = names
	for _, field := range scorer.Schema().Fields() {
		if field.Type.ID() == arrow.STRING && isCSV(j.Out) && areIntegers(m.Classes()) { // The class -1 is no formula.
			field = layout.Traits{Verbatim: true}.Field(field.Name, field.Type)
		}
		fields = append(fields, field)
	}
	output.Schema = arrow.NewSchema(fields, nil)
	return output, nil
}

// checkFeatures checks that the columns can supply a scorer's inputs. It returns the features under the names of their
// columns, if it has found those, and the Columns of a protocol.ScoreRequest.
func checkFeatures(
	m *model.Model, scorer *model.Scorer, j job.PredictJob, columns layout.Layout, warn func(string),
) (features []cgo.Feature, names []string, err error) {
	expected, err := scoring.Read(m)
	if err != nil {
		return nil, nil, err
	}
	margins := scorer.Inputs()[len(m.Features()):]
	options := scoring.Options{Others: slices.Concat(j.Keep, margins), Codes: j.Codes, IsMissing: missing.Of(j.Text).Has, Rounds: j.Rounds}
	if j.ByPosition {
		if options.Columns, err = expected.ByPosition(columns, options.Others); err != nil {
			return nil, nil, err
		}
	}

	problems := []error{expected.Check(columns, options)}
	find := columns.Finder()
	for _, name := range margins {
		_, err := find("base margin", name)
		problems = append(problems, err)
	}
	features = expected.Inputs(options)
	if problems[0] == nil {
		warnOfLiterals(j.Text, columns, features, warn)
		for _, warning := range expected.Warnings(columns, options) {
			warn(warning)
		}
	}
	return features, options.Columns, fault.All(problems...)
}

func isCSV(path string) bool { return strings.EqualFold(filepath.Ext(path), ".csv") }

func areIntegers(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, err := strconv.Atoi(name)
		return err != nil
	})
}

// keptField returns the output's field for a kept column. From text files into CSV, every cell stays as it is written.
// The other outputs have types, so there a column of text files is text only if it must be.
func keptField(column layout.Column, features []cgo.Feature, out string, warn func(string)) (arrow.Field, error) {
	if column.Loose && isCSV(out) {
		// Numbers as they are written are no formulas, though they may start with a sign.
		return layout.Traits{Verbatim: column.Kind != layout.Text}.Field(column.Name, arrow.BinaryTypes.String), nil
	}
	at := slices.IndexFunc(features, func(f cgo.Feature) bool { return f.Name == column.Name })
	switch {
	case at < 0 || !column.Loose:
	case len(features[at].Categories.Text) > 0:
		column.Kind = layout.Text
	case column.Verbatim && column.Kind != layout.Text:
		column.Verbatim = false
		warn(fmt.Sprintf("column %q is a numeric feature, so it is kept as numbers, without zeros or signs in front; "+
			"an --out in .csv keeps it as it is written", column.Name))
	}
	keptType, err := keep.Type(column)
	return arrow.Field{Name: column.Name, Type: keptType, Nullable: true}, err
}

// warnOfLiterals warns of categories that text files cannot give, because they are spelled as missing values are.
func warnOfLiterals(format job.TextFormat, columns layout.Layout, features []cgo.Feature, warn func(string)) {
	find := columns.Finder()
	for _, feature := range features {
		if column, _ := find("feature", feature.Name); !column.Loose { // They have been matched.
			continue
		}
		for _, name := range feature.Categories.Text {
			if name != "" && text.MeansMissing(format, name) {
				warn(fmt.Sprintf("%q is a category of %q, but is read as missing in text files; give --literal %[1]q to keep it",
					name, feature.Name))
			}
		}
	}
}
