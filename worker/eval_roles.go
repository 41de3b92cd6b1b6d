package worker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
)

// roleReader checks the labels, weights and segments of an evaluation's rows, and puts them into a share.
type roleReader struct {
	share   *evaluation.Share
	truth   evaluation.Truth
	format  job.TextFormat
	missing missing.Values
	// fields has the labels or bounds, and any weight.
	fields []heldField
	// classByName or classByValue numbers the classes, if they have names.
	classByName  map[string]float32
	classByValue map[float32]float32
	// negative is the first label that was not the positive one, if the truth takes any.
	negative string
	// queryStarts is set if the rows have queries and weights.
	queryStarts []int
}

// heldField is a column of numbers, and the room for its values.
type heldField struct {
	dmatrix.Column
	values []float32
}

func newRoleReader(share *evaluation.Share, format job.TextFormat) *roleReader {
	spec, rows := share.Spec, &share.Rows
	r := &roleReader{share: share, truth: spec.Truth, format: format, missing: missing.Of(format)}
	add := func(field cgo.Field, name string, check func(float32) string) []float32 {
		column := dmatrix.Column{Name: name, Role: roles.Describe(field), Required: true, Check: check}
		r.fields = append(r.fields, heldField{column, make([]float32, rows.Count)})
		return r.fields[len(r.fields)-1].values
	}
	for _, name := range spec.Truth.Labels {
		rows.Labels = append(rows.Labels, add(cgo.Label, name, labelCheckOf(spec)))
	}
	if len(spec.Truth.Labels) == 0 {
		rows.Lower = add(cgo.LabelLower, spec.Truth.Lower, fieldChecks[cgo.LabelLower])
		rows.Upper = add(cgo.LabelUpper, spec.Truth.Upper, fieldChecks[cgo.LabelUpper])
	}
	if spec.Weight != "" {
		rows.Weights = add(cgo.Weight, spec.Weight, fieldChecks[cgo.Weight])
	}
	if spec.Weight != "" && spec.Group != "" {
		r.queryStarts = rows.QueryStarts()
	}
	for _, name := range spec.By {
		share.Segments = append(share.Segments, evaluation.NewSegments(name, rows.Count))
	}

	r.classByName, r.classByValue = map[string]float32{}, map[float32]float32{}
	for class, name := range spec.Truth.Classes {
		switch {
		case class == 0 && spec.Truth.AnyNegative:
		case spec.Truth.Text:
			r.classByName[name] = float32(class)
		default:
			r.classByValue[spec.Truth.Values[class]] = float32(class)
		}
	}
	return r
}

// labelCheckOf returns the test for labels as they are read. Those that name a class need none.
func labelCheckOf(spec evaluation.Spec) func(float32) string {
	if spec.Truth.Classes != nil {
		return nil
	}
	check := spec.LabelCheck()
	if !takesMinusOne(spec) {
		return check
	}
	return func(label float32) string {
		if label == -1 {
			return ""
		}
		return check(label)
	}
}

// takesMinusOne reports whether a label of -1 stands for 0. Training allows that, but stores no classes if there are several labels.
func takesMinusOne(spec evaluation.Spec) bool {
	return len(spec.Truth.Labels) > 1 && objective.IsBinary(spec.Models[0].Params.Objective())
}

// read takes the kept columns of a batch. rows has the place of each row in the share, or -1.
func (r *roleReader) read(columns []arrow.Array, rows []int) error {
	decoded := make([]float32, len(rows))
	for i, field := range r.fields {
		if err := r.decode(field.Column, columns[i], decoded); err != nil {
			return err
		}
		for k, row := range rows {
			if row >= 0 {
				field.values[row] = decoded[k]
			}
		}
	}
	for k, row := range rows {
		if err := r.checkRow(k, row); err != nil {
			return err
		}
	}
	for i, column := range columns[len(columns)-len(r.share.Segments):] {
		values := r.missing.Mask(column)
		err := r.share.Segments[i].Set(values, rows, r.missingCells(r.share.Spec.By[i]))
		values.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// missingCells returns the test for texts that mean missing in a column. Only the cells of text files do, such as NA.
func (r *roleReader) missingCells(column string) func(string) bool {
	return func(cell string) bool {
		return slices.Contains(r.share.Spec.Loose, column) && text.MeansMissing(r.format, cell)
	}
}

// decode turns one field of a batch into numbers, and labels that name classes into the numbers of those.
func (r *roleReader) decode(column dmatrix.Column, values arrow.Array, into []float32) error {
	if row := r.missing.OutsideFeatures().First(values); row >= 0 {
		return fault.Cell(column.Name, row, "%s %q is %s, which --missing makes a missing value; drop or fill such rows",
			column.Role, column.Name, values.ValueStr(row))
	}
	isLabel := column.Role == roles.Describe(cgo.Label)
	if isLabel && r.truth.Text {
		return r.decodeNames(values.(*array.String), into)
	}
	if err := column.Encode(into, values); err != nil || !isLabel {
		return err
	}
	for i, label := range into {
		switch {
		case r.truth.Classes != nil:
			class, known := r.classByValue[label]
			if !known {
				if err := r.takeAsNegative(i, strconv.FormatFloat(float64(label), 'f', -1, 32)); err != nil {
					return err
				}
				r.classByValue[label] = 0
			}
			into[i] = class
		case label == -1 && takesMinusOne(r.share.Spec):
			into[i] = 0
		}
	}
	return nil
}

func (r *roleReader) decodeNames(names *array.String, into []float32) error {
	label := r.truth.Labels[0]
	for i := range into {
		class, known := r.classByName[names.Value(i)]
		if names.IsNull(i) || (!known && r.missingCells(label)(names.Value(i))) {
			return fault.Cell(label, i, "label %q is null; drop or fill such rows", label)
		}
		if !known {
			if err := r.takeAsNegative(i, names.Value(i)); err != nil {
				return err
			}
			r.classByName[r.negative] = 0
		}
		into[i] = class
	}
	return nil
}

// takeAsNegative takes the i-th label of a batch, which is no class so far, as the negative one, or refuses it.
func (r *roleReader) takeAsNegative(i int, name string) error {
	label := r.truth.Labels[0]
	switch {
	case !r.truth.AnyNegative:
		return fault.Cell(label, i, "label %q is %q, but the model's classes are %s", label, name, fault.Quoted(r.truth.Classes))
	case len(r.classByName)+len(r.classByValue) > 1:
		return r.truth.TooManyClasses(r.negative, name)
	}
	r.negative = strings.Clone(name) // It may point into the batch.
	return nil
}

// checkRow checks what must hold between the fields of the i-th row of a batch, and between those of its query.
func (r *roleReader) checkRow(i, row int) error {
	all, spec := &r.share.Rows, &r.share.Spec
	if row < 0 {
		return nil
	}
	if all.Lower != nil && all.Upper[row] < all.Lower[row] {
		return fault.Cell(r.truth.Upper, i, "label upper bound %q is %v, which is below the lower bound of %v",
			r.truth.Upper, all.Upper[row], all.Lower[row])
	}
	if r.queryStarts == nil {
		return nil
	}
	if _, isFirst := slices.BinarySearch(r.queryStarts, row); !isFirst && all.Weights[row] != all.Weights[row-1] {
		return fault.Cell(spec.Weight, i, "weight %q is %v, but %v earlier in the same query; ranking takes one weight for each query",
			spec.Weight, all.Weights[row], all.Weights[row-1])
	}
	return nil
}
