package worker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/data/keep"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// checkEvaluation checks the models against the job and its columns, and returns what all workers are to be asked.
// The coordinator calls it once, before any worker starts to score.
func checkEvaluation(task protocol.Eval, columns layout.Layout, warn func(string)) (request protocol.HoldRequest, err error) {
	j := task.EvalJob()
	files := make([]modelspec.Model, len(task.Models))
	for i, path := range []string{j.Model, j.Against}[:len(files)] {
		if files[i], err = (library.XGBoost{}).Inspect(task.Models[i]); err != nil {
			return request, fault.Locate(err, path, 0)
		}
		files[i].UBJSON = nil
	}
	if request.Spec, err = evaluation.New(j, files, columns); err != nil {
		return request, err
	}
	spec := request.Spec
	withRoles := slices.Concat(fieldColumns(spec), spec.By)

	for i, file := range files {
		scoring := protocol.ScoreRequest{Model: task.Models[i], Job: job.PredictJob{
			Data: j.Data, Text: j.Text, ByPosition: j.ByPosition, Codes: j.Codes, BaseMargin: j.BaseMargin, Rounds: j.Rounds,
			Output: job.OutputMargin, Keep: withRoles,
		}}
		prefix, roundsFlag := "", "--rounds"
		if i > 0 {
			prefix, roundsFlag = "--against: ", "--against-rounds"
			scoring.Job.Keep = optional(spec.Group)
			scoring.Job.Rounds = cmp.Or(j.AgainstRounds, j.Rounds)
			if file.Annotation.Version != "" && len(file.Annotation.BaseMargin) == 0 { // It is known to start from none.
				scoring.Job.BaseMargin = nil
			}
		}
		// The messages of prediction name its flags.
		reword := func(message string) string { return prefix + strings.ReplaceAll(message, "with --keep", "with --drop") }
		features, err := matchFeatures(&scoring, slices.Concat(withRoles, j.Drop), columns, func(message string) {
			warn(reword(strings.ReplaceAll(message, "--rounds", roundsFlag)))
		})
		if err == nil && i == 0 {
			scoring.Keep, err = roleTypes(spec, columns, features)
		} else if err == nil {
			scoring.Keep, err = valueTypes(scoring.Job.Keep, columns, features)
		}
		if err != nil {
			problem := fault.From(err)
			problem.Message = reword(problem.Message)
			return request, problem
		}
		request.Scorings = append(request.Scorings, scoring)
	}
	return request, nil
}

func optional(column string) []string {
	if column == "" {
		return nil
	}
	return []string{column}
}

// fieldColumns returns the labels or bounds, any weight, and any group.
func fieldColumns(spec evaluation.Spec) []string {
	return slices.Concat(spec.Truth.Columns(), optional(spec.Weight), optional(spec.Group))
}

// matchFeatures checks one model's features, returns them, and fills in the Columns of its request. others have another use.
func matchFeatures(request *protocol.ScoreRequest, others []string, columns layout.Layout, warn func(string)) ([]cgo.Feature, error) {
	m, err := model.Parse(request.Model, model.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer m.Close()
	j := request.Job
	j.Keep = others
	scorer, err := m.Scorer(scoreOptions(j, nil))
	if err != nil {
		return nil, err
	}
	var features []cgo.Feature
	features, request.Columns, err = checkFeatures(m, scorer, j, columns, warn)
	return features, err
}

// roleTypes returns the types in which the fieldColumns are read, and then those of the segments.
func roleTypes(spec evaluation.Spec, columns layout.Layout, features []cgo.Feature) ([]layout.Type, error) {
	types, err := valueTypes(fieldColumns(spec), columns, features)
	if err != nil {
		return nil, err
	}
	if spec.Truth.Text {
		types[0].DataType = arrow.BinaryTypes.String
	}
	for _, name := range spec.By {
		column, _ := columns.Finder()("--by", name) // The spec has found it.
		field, err := keptField(column, features, "", func(string) {})
		if err != nil {
			return nil, err
		}
		types = append(types, layout.Type{DataType: field.Type})
	}
	return types, nil
}

// valueTypes returns the types of the values in some columns, however those are written.
func valueTypes(names []string, columns layout.Layout, features []cgo.Feature) (types []layout.Type, err error) {
	for _, name := range names {
		column, _ := columns.Finder()("column", name) // The spec has found it.
		isText := func(f cgo.Feature) bool { return f.Name == name && len(f.Categories.Text) > 0 }
		if column.Kind != layout.Text && slices.ContainsFunc(features, isText) {
			return nil, fault.File(column.Source, name, "column %q is text to the model, so its numbers can have no other role", name)
		}
		column.Verbatim = false
		kept, err := keep.Type(column)
		if err != nil {
			return nil, err
		}
		types = append(types, layout.Type{DataType: kept})
	}
	return types, nil
}
