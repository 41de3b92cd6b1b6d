package files

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/xgbrun/xgbrun/partition"
)

var textDictionary = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}

// textColumn returns the columns "id", which counts the rows, and "text".
func textColumn(t arrow.DataType, cells []string) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int32}, {Name: "text", Type: t},
	}, nil))
	for i, cell := range cells {
		builder.Field(0).(*array.Int32Builder).Append(int32(i))
		check(builder.Field(1).AppendValueFromString(cell))
	}
	return builder.NewRecordBatch()
}

// expectCheapRefusal checks that reading a column fails before much memory is allocated.
func expectCheapRefusal(t *testing.T, data []byte, column, text string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p := open(t, data)
	_, err := read(t, p, []string{column}, 0, p.Info().Rows())
	runtime.ReadMemStats(&after)
	expectError(t, err, p.Info().Name, fmt.Sprintf("column %q", column))
	expectError(t, err, p.Info().Name, text)
	if used := after.TotalAlloc - before.TotalAlloc; used > 16<<20 {
		t.Errorf("a file of %d bytes took %d of memory", len(data), used)
	}
}

func TestAHugeCellIsRefusedBeforeItIsUnpacked(t *testing.T) {
	cells := append(slices.Repeat([]string{"short"}, 300), strings.Repeat("x", maxCellBytes+1))
	plain, encoded := textColumn(arrow.BinaryTypes.String, cells), textColumn(textDictionary, cells)
	noStats, noDictionary := parquet.WithStats(false), parquet.WithDictionaryDefault(false)
	for name, c := range map[string]struct {
		encode encoding
		batch  arrow.RecordBatch
	}{
		"a data page":       {asParquet(parquet.WithCompression(compress.Codecs.Snappy), noStats, noDictionary), plain},
		"a dictionary page": {asParquet(parquet.WithCompression(compress.Codecs.Zstd), noStats), encoded},
		"an IPC batch":      {asIPCFile(ipc.WithLZ4()), plain},
		"an IPC dictionary": {asIPCStream(ipc.WithZstd()), encoded},
	} {
		t.Run(name, func(t *testing.T) {
			data := c.encode([]arrow.RecordBatch{c.batch})
			expectCheapRefusal(t, data, "text", "the limit is 64 MiB")
			if rows, err := read(t, open(t, data), []string{"id"}, 0, 301); len(rows) != 301 {
				t.Errorf("the other column gave %d rows, %v", len(rows), err)
			}
		})
	}
}

func TestAHugeCellIsRefusedWithoutCompressionToo(t *testing.T) {
	cells := []string{"short", strings.Repeat("x", maxCellBytes+1)}
	for _, textType := range []arrow.DataType{arrow.BinaryTypes.LargeString, arrow.BinaryTypes.StringView, textDictionary} {
		_, err := arrange(textColumn(textType, cells), []int{1}, partition.Range{End: 2})
		if err == nil || !strings.Contains(err.Error(), `column "text" has a cell of 64 MiB, where the limit is 64 MiB`) {
			t.Errorf("%v: got %v", textType, err)
		}
	}
}

func TestOrdinaryLargePagesAreBelieved(t *testing.T) {
	for name, sizes := range map[string]unpacking{
		"one short word, repeated":  {packed: 10_000, unpacked: 200 << 20, values: 10_000_000},
		"documents":                 {packed: 20 << 20, unpacked: 100 << 20, values: 100},
		"logs that pack well":       {packed: 2 << 20, unpacked: 100 << 20, values: 20_000},
		"one cell within the limit": {packed: 2000, unpacked: 60 << 20, values: 1},
		"a page from fastparquet":   {packed: 400 << 20, unpacked: 500 << 20, values: 50_000_000},
	} {
		if err := (pageHeader{unpacking: sizes}).check(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if (pageHeader{unpacking: unpacking{packed: 70_000, unpacked: 2000 << 20, values: 1 << 30}}).check() == nil {
		t.Error("a page was believed for the number of values that it claims")
	}
}

func TestTextBytesIsAboutTheDecodedSize(t *testing.T) {
	cells := make([]string, 5000)
	for i := range cells {
		cells[i] = strings.Repeat("word ", 19) + fmt.Sprintf("%05d", i%50)
	}
	withDictionaries := maps.Clone(encodings)
	withDictionaries["parquet-dictionary"] = asParquet()
	for name, encode := range withDictionaries {
		for textType, want := range map[arrow.DataType]int64{arrow.BinaryTypes.String: 2 * 5000 * 100, textDictionary: 50 * 100} {
			if textType == textDictionary && name == "parquet" { // Its pages hold each value.
				continue
			}
			batch := textColumn(textType, cells)
			got := open(t, encode([]arrow.RecordBatch{batch, batch})).Info().TextBytes
			if len(got) != 1 || got["text"] < want*9/10 || got["text"] > want+50_000 {
				t.Errorf("%s of %v: got %v, want about %d", name, textType, got, want)
			}
		}
		if got := open(t, encode(oneColumn(arrow.PrimitiveTypes.Int32, "[1]"))).Info().TextBytes; got != nil {
			t.Errorf("%s without text: got %v", name, got)
		}
		nested := oneColumn(arrow.ListOf(arrow.BinaryTypes.String), `[["`+cells[0]+`"]]`)
		if got := open(t, encode(nested)).Info().TextBytes; got["x"] < 100 {
			t.Errorf("%s of a list: got %v", name, got)
		}
	}
}
