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
)

// likeLIBSVM matches the start of a LIBSVM file: any comments and rows without features, then a label and a first pair.
var likeLIBSVM = regexp.MustCompile(
	`^(\s*(#[^\r\n]*|[-+.\deE]+[ \t]*)[\r\n])*` + `\s*[-+.\deE]+([,:][-+.\deE]+)*[ \t]+(qid|\d+):[-+.\w]+(\s|$)`)

// sparseRow is a line of the form: LABEL [qid:QUERY] INDEX:VALUE ... [# COMMENT]
type sparseRow struct {
	label    float64
	query    int64
	hasQuery bool
	indices  []int32
	values   []float32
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
			if r.label, err = strconv.ParseFloat(string(item), 64); err != nil {
				return fault.Input("line %d starts with %.40q, but must start with one number, its label", t.began, item)
			}
			labelled = true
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

// add adds one INDEX:VALUE pair. A NaN is left out, as a missing value.
func (r *sparseRow) add(key, value []byte) error {
	index, err := strconv.ParseUint(string(key), 10, 31)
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
func (s *FileStats) scanSparse(t *tokenizer) error {
	var row sparseRow
	s.Width = 1 // A width above 0 marks the file as LIBSVM, even if no row has a feature.
	for {
		rowStart := t.mark(s.Rows)
		if err := row.read(t); err != nil {
			return err
		}
		s.count(rowStart)
		s.Queries = s.Queries || row.hasQuery
		if len(row.indices) > 0 {
			s.Width = max(s.Width, int(slices.Max(row.indices))+1)
		}
	}
}

func sparseFields(f *File, width int) []arrow.Field {
	fields := []arrow.Field{{Name: "label", Type: arrow.PrimitiveTypes.Float64}}
	if f.Survey.Queries {
		doubt := fault.File(f.Name, "qid", "the rows have queries; give --group qid to rank within them, or --drop qid to ignore them")
		fields = append(fields, layout.Traits{Doubt: doubt}.Field("qid", arrow.PrimitiveTypes.Int64))
	}
	return append(fields, layout.Traits{Width: width}.Field(layout.SparseColumn, layout.SparseType))
}

// parseSparse sets the batcher up for the rows of a LIBSVM file.
func (b *batcher) parseSparse() {
	for i := range b.builders {
		b.builders[i] = array.NewBuilder(memory.DefaultAllocator, b.schema.Field(i).Type)
	}
	var row sparseRow
	b.parse = func(t *tokenizer) error {
		if err := row.read(t); err != nil {
			return err
		}
		for _, builder := range b.builders {
			switch column := builder.(type) {
			case *array.Float64Builder:
				column.Append(row.label)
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
