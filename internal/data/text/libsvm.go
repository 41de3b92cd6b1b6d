package text

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// likeLIBSVM matches the start of a LIBSVM file: any comments and rows without features, then a label and a first pair.
var likeLIBSVM = regexp.MustCompile(
	`^(\s*(#[^\r\n]*|[-+.\deE:]+[ \t]*)[\r\n])*` + `\s*[-+.\deE]+([,:][-+.\deE]+)*[ \t]+(qid|\d+):[-+.\w]+(\s|$)`)

// onlyLabels matches rows of which none has a feature, which a small part of a sparse table may well be.
var onlyLabels = regexp.MustCompile(`^[-+.\deE:\s]*$`)

// isLIBSVM reports whether the file with this name and these first bytes is in that format.
func isLIBSVM(name string, start []byte) bool {
	return likeLIBSVM.Match(start) || (namedAsLIBSVM(name) && onlyLabels.Match(start))
}

// sparseRow is a line of the form: LABEL[:WEIGHT] [qid:QUERY] INDEX:VALUE ... [# COMMENT]
type sparseRow struct {
	// oneBased says that the file calls the first feature 1. indices always count from 0.
	oneBased bool

	label, weight       float64
	query               int64
	hasWeight, hasQuery bool
	indices             []int32
	values              []float32
}

// nextSparse returns the next line that is more than a comment.
func nextSparse(t *tokenizer) ([]byte, error) {
	for {
		cells, err := t.next()
		if err != nil {
			return nil, err
		}
		if line, _, _ := bytes.Cut(cells[0], []byte("#")); len(line) > 0 {
			return line, nil
		}
	}
}

// read replaces r with the next row of t.
func (r *sparseRow) read(t *tokenizer) error {
	line, err := nextSparse(t)
	if err != nil {
		return err
	}
	r.hasQuery = false
	r.indices, r.values = r.indices[:0], r.values[:0]
	labelled := false
	for item := range bytes.FieldsSeq(line) {
		key, value, _ := bytes.Cut(item, []byte(":"))
		switch {
		case !labelled:
			if err := r.setLabel(item); err != nil {
				return fault.Input("line %d starts with %.40q, but must start with one number, its label, or LABEL:WEIGHT", t.began, item)
			}
			labelled = true
		case r.oneBased && string(key) == "0":
			return fault.Input("line %d has the index 0, so the file does not count from 1; leave out --one-based", t.began)
		case string(key) == "qid":
			r.query, err = strconv.ParseInt(string(value), 10, 64)
			r.hasQuery = true
		default:
			err = r.add(key, value)
		}
		if err != nil {
			return fault.Input("line %d has %.40q, where INDEX:VALUE is expected, "+
				"with a finite value and an index below %d, the limit", t.began, item, layout.MaxSparse)
		}
	}
	ascending := r.indices
	if !slices.IsSorted(ascending) {
		ascending = slices.Sorted(slices.Values(ascending))
	}
	for i := 1; i < len(ascending); i++ {
		if ascending[i] == ascending[i-1] {
			return fault.Input("line %d has the index %d twice", t.began, ascending[i])
		}
	}
	return nil
}

// setLabel reads LABEL or LABEL:WEIGHT.
func (r *sparseRow) setLabel(item []byte) (err error) {
	label, weight, hasWeight := bytes.Cut(item, []byte(":"))
	r.hasWeight = hasWeight
	r.weight = 1
	if hasWeight {
		if r.weight, err = strconv.ParseFloat(string(weight), 64); err != nil {
			return err
		}
	}
	r.label, err = strconv.ParseFloat(string(label), 64)
	return err
}

// add adds one INDEX:VALUE pair. A NaN is left out, as a missing value.
func (r *sparseRow) add(key, value []byte) error {
	index, err := strconv.ParseUint(string(key), 10, 31)
	if r.oneBased {
		index-- // 0 wraps around, and is refused.
	}
	if err != nil || index >= layout.MaxSparse {
		return strconv.ErrRange
	}
	wide, err := strconv.ParseFloat(string(value), 64)
	v := float32(wide)
	switch {
	case err != nil || math.IsInf(float64(v), 0):
		return strconv.ErrRange
	case !math.IsNaN(wide):
		r.indices, r.values = append(r.indices, int32(index)), append(r.values, v)
	}
	return nil
}

// scanSparse makes the first pass over a LIBSVM file. It returns io.EOF if all is well.
func (s *FileStats) scanSparse(t *tokenizer, format partition.TextFormat) error {
	row := sparseRow{oneBased: format.OneBased}
	s.Width = 1 // A width above 0 marks the file as LIBSVM, even if no row has a feature.
	for {
		rowStart := t.mark(s.Rows)
		if err := row.read(t); err != nil {
			return err
		}
		s.count(rowStart)
		s.Queries = s.Queries || row.hasQuery
		s.Weights = s.Weights || row.hasWeight
		if len(row.indices) > 0 {
			s.IndexZero = s.IndexZero || slices.Min(row.indices) == 0
			s.Width = max(s.Width, int(slices.Max(row.indices))+1)
		}
	}
}

// sparseFields returns the columns of a LIBSVM file. all describes the files of its set together.
func sparseFields(f *File, all FileStats) []arrow.Field {
	fields := []arrow.Field{{Name: "label", Type: arrow.PrimitiveTypes.Float64}}
	if all.Weights {
		fields = append(fields, arrow.Field{Name: layout.SparseWeight, Type: arrow.PrimitiveTypes.Float64})
	}
	if f.Survey.Queries {
		doubt := fault.File(f.Name, "qid", "the rows have queries; give --group qid to rank within them, or --drop qid to ignore them")
		fields = append(fields, layout.Traits{Doubt: doubt}.Field("qid", arrow.PrimitiveTypes.Int64))
	}
	traits := layout.Traits{Width: all.Width, IndexZero: all.IndexZero}
	return append(fields, traits.Field(layout.SparseColumn, layout.SparseType))
}

// parseSparse sets the batcher up for the rows of a LIBSVM file.
func (b *batcher) parseSparse(format partition.TextFormat) {
	for i := range b.builders {
		b.builders[i] = array.NewBuilder(memory.DefaultAllocator, b.schema.Field(i).Type)
	}
	row := sparseRow{oneBased: format.OneBased}
	b.parse = func(t *tokenizer) error {
		if err := row.read(t); err != nil {
			return err
		}
		for i, builder := range b.builders {
			switch column := builder.(type) {
			case *array.Float64Builder:
				if b.schema.Field(i).Name == layout.SparseWeight {
					column.Append(row.weight)
				} else {
					column.Append(row.label)
				}
			case *array.Int64Builder:
				column.AppendValues([]int64{row.query}, []bool{row.hasQuery})
			case *array.MapBuilder:
				column.Append(true)
				column.KeyBuilder().(*array.Int32Builder).AppendValues(row.indices, nil)
				column.ItemBuilder().(*array.Float32Builder).AppendValues(row.values, nil)
			}
		}
		return nil
	}
}
