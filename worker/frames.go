package worker

import (
	"context"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/partition"
)

// prepareFrames makes the partitions give their columns as training is to see them, now that their roles are known.
func (w *worker) prepareFrames(plan protocol.ScanRequest) error {
	format, err := w.textFormat()
	if err != nil {
		return err
	}
	w.retype(layout.Reading{Text: plan.Roles.Texts()})
	values := missing.Of(format)
	rule := missingRule(values, plan)
	for s, frame := range w.frames {
		for i := range frame {
			if !values.Empty() {
				frame[i] = rule.Partition(frame[i])
			}
			if s < len(plan.Sets) && plan.Sets[s].Unweighted {
				frame[i] = unweighted{frame[i], plan.Roles.Fields[cgo.Weight][0]}
			}
		}
	}
	return nil
}

// missingRule says what means missing in each column. A label, weight or base margin must not be missing.
// So where a value is an everyday one for those, it is taken to mean missing only in the features.
func missingRule(values missing.Values, plan protocol.ScanRequest) missing.Rule {
	special := map[string]missing.Values{plan.Roles.Group: {}}
	for field, names := range plan.Roles.Fields {
		for _, name := range names {
			special[name] = values.Except(0)
			if field == cgo.Label && objective.IsBinary(plan.Params.Objective()) {
				special[name] = values.Except(-1, 0, 1)
			}
		}
	}
	return func(column string) missing.Values {
		if own, ok := special[column]; ok {
			return own
		}
		return values
	}
}

// unweighted is a partition that lacks the column of the weights, and gives 1 for each row when it is asked for that.
type unweighted struct {
	partition.Partition
	column string
}

func (u unweighted) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	at := slices.Index(columns, u.column)
	if at < 0 {
		return u.Partition.Read(ctx, columns, start, end)
	}
	return func(yield func(arrow.RecordBatch, error) bool) {
		yieldWithOnes := func(fields []arrow.Field, arrays []arrow.Array, rows int64) bool {
			builder := array.NewFloat32Builder(memory.DefaultAllocator)
			builder.AppendValues(slices.Repeat([]float32{1}, int(rows)), nil)
			ones := builder.NewArray()
			defer ones.Release()
			fields = slices.Insert(fields, at, arrow.Field{Name: u.column, Type: ones.DataType()})
			batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), slices.Insert(arrays, at, ones), rows)
			defer batch.Release()
			return yield(batch, nil)
		}
		if len(columns) == 1 {
			yieldWithOnes(nil, nil, end-start)
			return
		}
		for batch, err := range u.Partition.Read(ctx, slices.Delete(slices.Clone(columns), at, at+1), start, end) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yieldWithOnes(batch.Schema().Fields(), slices.Clone(batch.Columns()), batch.NumRows()) {
				return
			}
		}
	}
}
