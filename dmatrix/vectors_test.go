package dmatrix

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

var sparkVector = arrow.StructOf(
	arrow.Field{Name: "type", Type: arrow.PrimitiveTypes.Int8},
	arrow.Field{Name: "size", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
	arrow.Field{Name: "indices", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
	arrow.Field{Name: "values", Type: arrow.ListOf(float64s), Nullable: true},
)

func dense(values string) string { return `{"type": 1, "values": [` + values + "]}" }

func sparse(size int, indices, values string) string {
	return fmt.Sprintf(`{"type": 0, "size": %d, "indices": [%s], "values": [%s]}`, size, indices, values)
}

func vectors(rows ...string) arrow.Array { return parse(sparkVector, strings.Join(rows, ",")) }

func fillFrom(t *testing.T, frame partition.Frame, names ...string) (values [][]float32, err error) {
	selection := Select(frame, everything(frame))
	s := newSpool(t, selection.Rows(), len(names))
	var columns []Column
	for i, name := range names {
		columns = append(columns, Column{Name: name})
		values = append(values, s.Column(i))
	}
	return values, s.Fill(t.Context(), selection, columns, 2)
}

func TestSparkVectorsAreListsWithZerosWhereSparseOnesHaveNothing(t *testing.T) {
	frame := Flatten(t.Context(), partition.Frame{
		part("one", 1, parse(arrow.Null, "null")),
		part("two", 2, vectors("null", sparse(3, "0, 2", "1, 3"), dense("4, 0, 6"), sparse(3, "", ""), sparse(3, "1", "8"))),
	})
	columns := layout.Of(frame)
	expect(t, "the lists", columns.Lists(), "map[a:3]")
	expect(t, "the columns", len(columns.Columns), "4")
	values, err := fillFrom(t, frame, "a_2", "a_0", "a_1")
	expect(t, err, values, "[[NaN NaN 3 6 0 0] [NaN NaN 1 4 0 0] [NaN NaN 0 0 0 8]]")
}

func TestAVectorThatSparkWouldNotWriteIsRefused(t *testing.T) {
	const ascend = ", but its indices must ascend, from 0 to at most 2"
	for row, want := range map[string]string{
		dense("1, 2"):                      `vector "a" has 2 values, where 3 are expected`,
		sparse(4, "0", "1"):                `vector "a" has 4 values, where 3 are expected`,
		`{"type": 0, "values": [1, 2, 3]}`: `vector "a" has 0 values, where 3 are expected`,
		`{"type": 2, "values": [1, 2, 3]}`: `vector "a" has the type 2`,
		sparse(3, "0, 1", "1"):             `sparse vector "a" has 2 indices, but 1 values`,
		sparse(3, "3", "1"):                `sparse vector "a" has the index 3` + ascend,
		sparse(3, "-1", "1"):               `sparse vector "a" has the index -1` + ascend,
		sparse(3, "1, 1", "1, 2"):          `sparse vector "a" has the index 1` + ascend,
		sparse(3, "null", "1"):             `sparse vector "a" has the index NaN` + ascend,
	} {
		_, err := fillFrom(t, Flatten(t.Context(), partition.Frame{part("one", 1, vectors(dense("1, 2, 3"), row))}), "a_0")
		if err == nil || !strings.HasPrefix(err.Error(), "one, row 2: "+want) {
			t.Errorf("%s: got %v, want %s", row, err, want)
		}
	}
}

func TestWideSparseVectorsComeInSmallBatches(t *testing.T) {
	const rows, width = 1000, 20_000
	var cells, names []string
	for row := range rows {
		cells = append(cells, sparse(width, fmt.Sprint(row), "1"))
	}
	for i := range width {
		names = append(names, fmt.Sprint("a_", i))
	}
	frame := Flatten(t.Context(), partition.Frame{part("one", rows, vectors(cells...))})
	row := 0
	for batch, err := range frame[0].Read(t.Context(), names, 0, rows) {
		if err != nil || batch.NumRows()*width > maxElements {
			t.Fatalf("got a batch that is too large, or %v", err)
		}
		expect(t, row, batch.Column(row).(*array.Float32).Values()[:2], "[1 0]")
		row += int(batch.NumRows())
	}
	expect(t, "the rows", row, fmt.Sprint(rows))

	columns := layout.Of(Flatten(t.Context(), partition.Frame{part("one", 1, vectors(sparse(1<<18, "7", "1")))})).Columns
	expect(t, "a vector beyond the limit", []any{len(columns), columns[0].Doubt}, `[1 "a" has 262144 values in a row, but the limit is `+
		"100000 features; make it shorter, save the rows as LIBSVM, or leave it out with --drop]")
}

// unreadable fails the test if it is read.
type unreadable struct {
	partition.Partition
	t *testing.T
}

func (u unreadable) Read(ctx context.Context, columns []string, start, end int64) iter.Seq2[arrow.RecordBatch, error] {
	u.t.Errorf("%q was read", columns)
	return u.Partition.Read(ctx, columns, start, end)
}

func TestAListThatIsExceptedIsNotRead(t *testing.T) {
	p := unreadable{part("one", 1, vectors(dense("1")), parse(arrow.FixedSizeListOf(2, int64s), "[1, 2]")), t}
	expect(t, "the lists", layout.Of(FlattenExcept(t.Context(), partition.Frame{p}, []string{"a"})).Lists(), "map[b:2]")
}

func TestPickFindsFieldsAndElementsInASlicedBatch(t *testing.T) {
	user := arrow.StructOf(arrow.Field{Name: "age", Type: int64s}, arrow.Field{Name: "v", Type: sparkVector})
	users := parse(user, `null, {"age": 1, "v": `+dense("5, 6")+`}, null, {"age": 3, "v": `+sparse(2, "1", "7")+"}")
	batch := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "user", Type: user}}, nil), []arrow.Array{users}, 4).NewSlice(1, 4)
	picked := must(Pick(batch, []string{"user.v_1", "user.age", "user.v_0"}))
	expect(t, "the values", picked.Columns(), "[[6 NaN 7] [1 (null) 3] [5 NaN 0]]")
	_, err := Pick(batch, []string{"user.agee"})
	expect(t, "another field", err, `the feature column "user.agee" is missing; did you mean "user.age"?`)
}
