package worker

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/derive"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/partition"
)

// prepareFrames makes the partitions give their columns as training is to see them, now that their roles are known.
func (w *worker) prepareFrames(plan protocol.ScanRequest) (err error) {
	texts := plan.Roles.Texts()
	if plan.Roles.Kinds[plan.Holdout.Time] == layout.Instant { // As timestamps, those of text files would lose their nanoseconds.
		texts[plan.Holdout.Time] = true
	}
	w.retype(layout.Reading{Text: texts})
	notFeatures := slices.Concat(plan.Roles.Columns()[len(plan.Roles.Features):], []string{plan.Roles.Group, plan.Holdout.Time})
	if w.dataset.missing, err = w.markMissing(notFeatures); err != nil {
		return err
	}
	for s, set := range plan.Sets {
		if !set.Unweighted {
			continue
		}
		for i, p := range w.frames[s] {
			w.frames[s][i] = unweighted{p, plan.Roles.Fields[cgo.Weight][0]}
		}
	}
	return nil
}

// markMissing makes the partitions give nulls for the job's missing values, except in some columns. It returns those values.
func (w *worker) markMissing(except []string) (missing.Values, error) {
	format, err := w.textFormat()
	values := missing.Of(format)
	if err != nil || values.Empty() {
		return values, err
	}
	rule := missing.Rule(func(column string) missing.Values {
		if slices.Contains(except, column) {
			return missing.Values{}
		}
		return values
	})
	for _, frame := range w.frames {
		for i, p := range frame {
			frame[i] = rule.Partition(p)
		}
	}
	return values, nil
}

// refuseMissing returns the columns, with a check that no label, weight or base margin is one of the job's missing values.
// -1, 0 and 1 are everyday values for those, and pass. A regression's label of -1 or 1 gives a warning.
func (w *worker) refuseMissing(columns []dmatrix.Column) []dmatrix.Column {
	values := w.dataset.missing
	refused, doubtful := values.OutsideFeatures(), values.Except(0)
	name := w.dataset.plan.Params.Objective()
	classifies := objective.MayClassify(name) || objective.IsRanking(name)
	columns = slices.Clone(columns)
	for i, column := range columns {
		if !column.Required || values.Empty() {
			continue
		}
		columns[i].Observe = func(given arrow.Array, encoded []float32) error {
			if row := refused.First(given); row >= 0 {
				return fault.Cell(column.Name, row, "%s %q is %s, which --missing makes a missing value; drop or fill such rows",
					column.Role, column.Name, given.ValueStr(row))
			}
			if column.Role == "label" && !classifies {
				if row := doubtful.First(given); row >= 0 {
					w.session.Warn(fmt.Sprintf("label %q has the value %v, which is trained on: "+
						"--missing %[2]v applies only to the features", column.Name, encoded[row]))
				}
			}
			if column.Observe == nil {
				return nil
			}
			return column.Observe(given, encoded)
		}
	}
	return columns
}

// unweighted is a partition that lacks the column of the weights, and gives 1 for each row when it is asked for that.
type unweighted struct {
	partition.Partition
	column string
}

func (u unweighted) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	if !slices.Contains(columns, u.column) {
		return u.Partition.Read(ctx, columns, start, end)
	}
	columnOf := func(name string) derive.Column {
		if name == u.column {
			return derive.Column{Make: ones}
		}
		return derive.Column{Stored: &name}
	}
	return derive.Read(ctx, u.Partition, columns, columnOf, start, end)
}

func ones(_ arrow.Array, rows int) (arrow.Array, error) {
	return scalar.MakeArrayFromScalar(scalar.NewFloat32Scalar(1), rows, memory.DefaultAllocator)
}
