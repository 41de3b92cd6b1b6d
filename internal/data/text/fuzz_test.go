package text

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

// expectReadable checks that a file which passes the first pass gives the rows that were counted, from any row on.
func expectReadable(t *testing.T, format partition.TextFormat, text string) {
	frame, err := scan(format, text)
	if err != nil || frame[0].Info().Schema == nil {
		return
	}
	schema := frame[0].Info().Schema
	var names []string
	for _, field := range schema.Fields() {
		if len(schema.FieldIndices(field.Name)) == 1 {
			names = append(names, field.Name)
		}
	}
	rows := frame[0].Info().Rows()
	for _, file := range []partition.Partition{frame[0], layout.Retype(frame[0], layout.Reading{Copies: names})} {
		for _, start := range []int64{0, rows / 2} {
			var read int64
			for batch, err := range file.Read(t.Context(), names, start, rows) {
				if err != nil {
					t.Fatalf("the first pass took the file, but reading it from row %d gave: %v", start, err)
				}
				read += batch.NumRows()
			}
			expectEqual(t, read, rows-start)
		}
	}
}

func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,x\n2.5,\"y \"\"z\"\"\"\n", "sep=;\r\na;b\r\n1,5;true\r\n", "\ufeffa\tb\r2024-01-02\t2024-01-02T03:04:05Z\r",
		"\"x\" \"y\"\n\"1\" 1 NA\n\"2\" -9 3\n", ",a,\n0,1,\n\n1,inf,,\n", "\xff\xfea\x00\n\x001\x00", gzipped("a,b\n1,2\n"),
	} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, german bool) {
		format := partition.TextFormat{Missing: []string{"-9"}}
		if german {
			format = partition.TextFormat{Decimal: ",", Thousands: ".", Header: new(false), Literal: []string{"NA"}}
		}
		expectReadable(t, format, text)
	})
}

func FuzzLIBSVM(f *testing.F) {
	for _, seed := range []string{"0 qid:7 2:0.5 3:0 # note\n", "# note\r\n-1:2.5 7:1e3 1:nan\r\n1\n"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, oneBased bool) {
		expectReadable(t, partition.TextFormat{OneBased: oneBased}, "1 1:1\n"+text) // The first row makes it LIBSVM.
	})
}
