// Command v15 is built in a module of its own by test_go_programs.py. It
// reads Parquet with Arrow v15's own reader and trains.
//
//	v15 own|path frame|readers MODEL FILE...
package main

import (
	"context"
	"log"
	"os"

	"github.com/apache/arrow/go/v15/arrow/memory"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/pqarrow"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/partition/arrowv15"
	"github.com/xgbrun/xgbrun/worker"
)

func main() {
	if len(os.Args) == 1 || os.Args[1] == "own" { // Workers get no arguments.
		worker.Main(worker.Config{})
	}
	ctx := context.Background()
	j := xgbrun.Job{Labels: []string{"late"}, Rounds: 5, Model: os.Args[3], Cluster: xgbrun.Cluster{Workers: 2}}
	for _, path := range os.Args[4:] {
		parquet := must(file.OpenParquetFile(path, false))
		table := must(pqarrow.NewFileReader(parquet, pqarrow.ArrowReadProperties{BatchSize: 1 << 20}, memory.DefaultAllocator))
		records := must(table.GetRecordReader(ctx, nil, nil))
		if os.Args[2] == "readers" {
			j.Data.Readers = append(j.Data.Readers, must(arrowv15.Reader(records)))
			continue
		}
		for records.Next() {
			records.Record().Retain()
			j.Data.Frame = append(j.Data.Frame, must(arrowv15.FrameOf(records.Record()))...)
		}
	}
	must(xgbrun.Train(ctx, j))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
