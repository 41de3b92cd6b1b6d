package text

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// scan surveys each text as a file, called part-0, part-1 and so on, and agrees on their types.
func scan(format partition.TextFormat, texts ...string) (partition.Frame, error) {
	var files []*File
	var frame partition.Frame
	for i, text := range texts {
		source := io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
		survey, err := Scan("part", source, format)
		if err != nil {
			return nil, err
		}
		with := func(_ context.Context, use func(*io.SectionReader) error) error { return use(source) }
		file := &File{Name: fmt.Sprint("part-", i), Survey: survey, Format: format, With: with}
		files = append(files, file)
		frame = append(frame, file)
	}
	Agree(files)
	return frame, nil
}

func open(t *testing.T, format partition.TextFormat, texts ...string) partition.Frame {
	t.Helper()
	frame, err := scan(format, texts...)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

// objection returns what keeps the texts from being trained on as they are, or nil.
func objection(format partition.TextFormat, texts ...string) error {
	frame, err := scan(format, texts...)
	if err != nil {
		return err
	}
	for _, column := range layout.Of(frame).Columns {
		switch {
		case column.Passive:
		case column.Conflict != nil:
			return column.Conflict
		case column.Doubt != nil:
			return column.Doubt
		}
	}
	return nil
}

func expectInputError(t *testing.T, err error, want string) {
	t.Helper()
	if !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an input error that says %s", err, want)
	}
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// activeNames returns the columns that are features unless the user says otherwise.
func activeNames(frame partition.Frame) []string {
	var names []string
	for _, column := range layout.Of(frame).Columns {
		if !column.Passive {
			names = append(names, column.Name)
		}
	}
	return names
}

// readRows returns some rows as Go values. Dates and timestamps are both a time.Time, and a null is nil.
func readRows(t *testing.T, p partition.Partition, start, end int64, columns ...string) [][]any {
	t.Helper()
	var rows [][]any
	for batch, err := range p.Read(t.Context(), columns, start, end) {
		if err != nil {
			t.Fatal(err)
		}
		for i := range int(batch.NumRows()) {
			var row []any
			for _, column := range batch.Columns() {
				row = append(row, valueAt(column, i))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func readAll(t *testing.T, p partition.Partition, columns ...string) [][]any {
	t.Helper()
	return readRows(t, p, 0, p.Info().Rows(), columns...)
}

func valueAt(column arrow.Array, i int) any {
	if column.IsNull(i) {
		return nil
	}
	switch values := column.(type) {
	case *array.Int64:
		return int(values.Value(i))
	case *array.Float64:
		return values.Value(i)
	case *array.Boolean:
		return values.Value(i)
	case *array.Date32:
		return values.Value(i).ToTime()
	case *array.Timestamp:
		return values.Value(i).ToTime(arrow.Microsecond)
	case *array.Map:
		pairs := map[int32]float32{}
		from, to := values.ValueOffsets(i)
		for at := int(from); at < int(to); at++ {
			pairs[values.Keys().(*array.Int32).Value(at)] = values.Items().(*array.Float32).Value(at)
		}
		return pairs
	}
	return strings.Clone(column.(*array.String).Value(i))
}

func gzipped(text string) string {
	var out strings.Builder
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text)) // Writing to memory cannot fail.
	_ = writer.Close()
	return out.String()
}

// expectRows names only the first row that differs, which keeps it quick and short for long tables.
func expectRows(t *testing.T, got, want [][]any) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("row %d is %#v, want %#v", i, got[i], want[i])
		}
	}
}
