package missing

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func integer(name string) arrow.Field {
	return arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64}
}

func tableOf(t *testing.T, rows string, fields ...arrow.Field) partition.Partition {
	t.Helper()
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(rows))
	if err != nil {
		t.Fatal(err)
	}
	return partition.FromBatches("table", batch)
}

// summarized has statistics, and leaves out the first ten rows of its file.
type summarized struct{ partition.Partition }

func (s summarized) Info() partition.Info {
	info := s.Partition.Info()
	info.SourceRow = func(row int64) int64 { return row + 10 }
	return info
}

func (summarized) Bounds(_ context.Context, columns []string) (map[string][]filter.Bounds, error) {
	return map[string][]filter.Bounds{strings.Join(columns, "+"): {{NoNulls: true}}}, nil
}

func TestPartitionsGetTheColumnsThatOthersHave(t *testing.T) {
	user := func(fields ...arrow.Field) arrow.Field {
		return arrow.Field{Name: "user", Type: arrow.StructOf(fields...)}
	}
	day := layout.Traits{Key: true}.Field("day", arrow.PrimitiveTypes.Int64)
	frame := WithAllColumns(partition.Frame{
		tableOf(t, `[{"user": {"age": 1}, "y": 2, "day": 3}]`, user(integer("age")), integer("y"), day),
		tableOf(t, `[]`, integer("guessed")),
		tableOf(t, `[{"new": 4, "user": {"zip": 5}, "y": 6, "day": 7}]`, integer("new"), user(integer("zip")), integer("y"), day),
	})
	var columns []string
	for _, c := range layout.Of(frame).Columns {
		if !c.Passive {
			columns = append(columns, fmt.Sprint(c.Name, " ", c.Type, " ", c.Conflict != nil))
		}
	}
	want := []string{"user.age int64 false", "user.zip int64 false", "y int64 false", "new int64 false", "day int64 false"}
	if diff := cmp.Diff(want, columns); diff != "" {
		t.Errorf("columns (-want +got):\n%s", diff)
	}

	var cells []string
	for _, names := range [][]string{{"new", "y", "user.age"}, {"user.zip"}} {
		for _, p := range frame {
			for batch, err := range layout.Retype(p, layout.Reading{}).Read(t.Context(), names, 0, p.Info().Rows()) {
				if err != nil {
					t.Fatal(err)
				}
				cells = append(cells, fmt.Sprint(batch.Columns()))
			}
		}
	}
	if diff := cmp.Diff([]string{"[[(null)] [2] [1]]", "[[4] [6] [(null)]]", "[[(null)]]", "[[5]]"}, cells); diff != "" {
		t.Errorf("cells (-want +got):\n%s", diff)
	}
}

func TestAddedColumnsAreKnownToBeNull(t *testing.T) {
	whole := tableOf(t, `[{"a": 1, "b": 2}]`, integer("a"), integer("b"))
	frame := WithAllColumns(partition.Frame{summarized{tableOf(t, `[{"a": 1}]`, integer("a"))}, whole})
	bounds, err := frame[0].(filter.Summarizer).Bounds(t.Context(), []string{"b", "a"})
	if diff := cmp.Diff(map[string][]filter.Bounds{"a": {{NoNulls: true}}, "b": {{OnlyNulls: true}}}, bounds); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if row := frame[0].Info().SourceRow(0); row != 10 {
		t.Errorf("the first row is said to be row %d of the file", row)
	}
	if frame[1].Info().Schema != whole.Info().Schema {
		t.Error("a partition that lacks nothing has changed")
	}
}
