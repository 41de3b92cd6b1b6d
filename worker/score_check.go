package worker

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/data/keep"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/model"
)

// checkScoring checks a model against the columns that it is to score, and describes the output.
// The coordinator calls it once, before any worker starts to score.
func checkScoring(task protocol.Predict, columns layout.Layout, warn func(string)) (output tasks.Output, err error) {
	m, err := model.Parse(task.Model, model.Options{Threads: 1})
	if err != nil {
		return output, fault.Locate(err, task.Job.Model, 0)
	}
	defer m.Close()
	scorer, err := m.Scorer(model.ScoreOptions{Output: task.Job.Output, BaseMargin: task.Job.BaseMargin})
	if err != nil {
		return output, err
	}
	if columns.First == "" {
		return output, fault.File(strings.Join(task.Job.Data.Paths, ", "), "", "the data has neither rows nor columns")
	}
	features := m.Features()
	if err := roles.Match(columns, features); err != nil {
		return output, err
	}
	warnOfLongerLists(columns, features, warn)
	if err := warnOfMissingValues(task, columns, features, warn); err != nil {
		return output, err
	}

	find := columns.Finder()
	for _, name := range scorer.Inputs()[len(features):] {
		if _, err := find("base margin", name); err != nil {
			return output, err
		}
	}
	for i, name := range task.Job.Keep {
		column, err := find("--keep", name)
		if err != nil {
			return output, err
		}
		if scorer.Schema().HasField(name) || slices.Index(task.Job.Keep, name) < i {
			return output, fault.File("", name, "column %q cannot be kept, because the output has one of that name already", name)
		}
		keptType, err := keep.Type(asTheModelReadsIt(column, features, warn))
		if err != nil {
			return output, err
		}
		output.Kept = append(output.Kept, layout.Type{DataType: keptType})
	}
	output.Schema = outputSchema(task.Job.Keep, output.Kept, scorer)
	return output, nil
}

// asTheModelReadsIt adjusts a kept column of text files that is also a feature, since a column is read only once.
func asTheModelReadsIt(column layout.Column, features []cgo.Feature, warn func(string)) layout.Column {
	at := slices.IndexFunc(features, func(f cgo.Feature) bool { return f.Name == column.Name })
	if at < 0 || !column.Loose {
		return column
	}
	if len(features[at].Categories.Text) > 0 {
		column.Kind = layout.Text
	} else if column.Verbatim {
		column.Verbatim = false
		warn(fmt.Sprintf("column %q is a numeric feature, so it is kept as numbers, without zeros or signs in front", column.Name))
	}
	return column
}

// warnOfLongerLists warns of list columns that have more elements than the model has features for.
func warnOfLongerLists(columns layout.Layout, features []cgo.Feature, warn func(string)) {
	used := map[string]bool{}
	for _, feature := range features {
		used[feature.Name] = true
	}
	find, lengths := columns.Finder(), columns.Lists()
	for _, feature := range features {
		column, _ := find("feature", feature.Name) // They have been matched.
		if n := lengths[column.Parent]; n > 0 && !used[column.Parent+"_"+strconv.Itoa(n-1)] {
			warn(fmt.Sprintf("list %q has %d values, which is more than the model uses", column.Parent, n))
			delete(lengths, column.Parent)
		}
	}
}

// warnOfMissingValues warns where other cells of text files would count as missing than did in training.
func warnOfMissingValues(task protocol.Predict, columns layout.Layout, features []cgo.Feature, warn func(string)) error {
	find := columns.Finder()
	readsText := false
	for _, feature := range features {
		column, _ := find("feature", feature.Name) // They have been matched.
		if !column.Loose {
			continue
		}
		readsText = true
		for _, name := range feature.Categories.Text {
			if name != "" && text.MeansMissing(task.Job.Text, name) {
				warn(fmt.Sprintf("%q is a category of %q, but is read as missing in text files; give --literal %[1]q to keep it",
					name, feature.Name))
			}
		}
	}
	if !readsText {
		return nil
	}
	stored, err := library.Annotation(task.Model)
	if err != nil {
		return err
	}
	for _, cell := range stored.Missing {
		if !slices.Contains(task.Job.Text.Missing, cell) {
			warn(fmt.Sprintf("the model was trained with --missing %q; give that here too if these files have such cells", cell))
		}
	}
	return nil
}
