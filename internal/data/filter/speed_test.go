package filter_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/data/filter"
)

const randomRows = 1 << 16

var workloads = map[string]string{
	"integer": "id > 500000", "float": "x > 0.5", "decimal": "price > 50.5", "text": "s = 'item 7'", "like": "s LIKE '%m _7%'",
	"columns": "x < id", "scales": "price < id", "decimal and float": "price < x",
	"long list": "id IN (" + numbersUpTo(10_000) + ")",
}

func numbersUpTo(n int) string {
	var list strings.Builder
	for i := range n {
		fmt.Fprint(&list, i, ",")
	}
	return strings.TrimSuffix(list.String(), ",")
}

func randomTable() arrow.RecordBatch {
	random := rand.New(rand.NewPCG(1, 2))
	ids, xs := array.NewInt64Builder(memory.DefaultAllocator), array.NewFloat32Builder(memory.DefaultAllocator)
	prices := array.NewDecimal128Builder(memory.DefaultAllocator, &arrow.Decimal128Type{Precision: 10, Scale: 2})
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for range randomRows {
		ids.Append(random.Int64N(1e6))
		xs.AppendValues([]float32{random.Float32()}, []bool{random.IntN(10) > 0})
		prices.Append(decimal128.FromI64(random.Int64N(1e4)))
		texts.Append(fmt.Sprint("item ", random.IntN(1000)))
	}
	return batchOf(named{"id", ids.NewArray()}, named{"x", xs.NewArray()}, named{"price", prices.NewArray()}, named{"s", texts.NewArray()})
}

// Binding is counted too, since it is done for each file.
func TestNothingIsAllocatedForEachRowOrItem(t *testing.T) {
	table := randomTable()
	for name, text := range workloads {
		p := must(filter.Parse(text))
		if allocations := testing.AllocsPerRun(1, func() { must(selectRows(p, table)) }); allocations > 200 {
			t.Errorf("%s: %v allocations for %d rows", name, allocations, randomRows)
		}
	}
}

func BenchmarkEvaluate(b *testing.B) {
	table := randomTable()
	for name, text := range workloads {
		b.Run(name, func(b *testing.B) {
			p := must(filter.Parse(text))
			must(selectRows(p, table))
			for b.Loop() {
				must(selectRows(p, table))
			}
			b.ReportMetric(float64(b.N)*randomRows/1e6/b.Elapsed().Seconds(), "Mrows/s")
		})
	}
}

func BenchmarkDecide(b *testing.B) {
	table := sampleTable()
	p := must(filter.Parse("date BETWEEN '2024-01-01' AND '2024-01-31' AND id IN (" + numbersUpTo(10_000) + ")"))
	row := boundsOfRow(table, 0)
	bounds := map[string]filter.Bounds{"date": row("date"), "id": row("id")}
	for b.Loop() {
		p.Decide(table.Schema(), func(column string) filter.Bounds { return bounds[column] })
	}
}

func BenchmarkParseLongList(b *testing.B) {
	for b.Loop() {
		must(filter.Parse(workloads["long list"]))
	}
}
