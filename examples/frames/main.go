// Command frames trains on record batches in memory, with the xgbrun on PATH as its workers.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/partition"
)

func main() {
	frame := partition.FrameOf(
		homes(`[{"rooms": 2, "town": "Ayr", "price": 150}, {"rooms": 5, "town": "Ayr", "price": 310}]`),
		homes(`[{"rooms": 2, "town": "Ely", "price": 240}, {"rooms": 4, "town": "Ely", "price": 420}]`),
	)
	trained, err := xgbrun.Train(context.Background(), xgbrun.Job{
		Data:    xgbrun.Data{Frame: frame},
		Labels:  []string{"price"},
		Cluster: xgbrun.Cluster{Workers: 2},
	})
	if err != nil {
		log.Fatal(err)
	}
	scored, err := xgbrun.Predict(context.Background(), xgbrun.PredictJob{ModelBytes: trained.Model, Data: xgbrun.Data{Frame: frame}})
	if err != nil {
		log.Fatal(err)
	}
	for i, batch := range scored.Batches {
		fmt.Printf("partition %d: %.0f\n", i, batch.Column(0).(*array.Float32).Values())
	}
}

func homes(rows string) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "rooms", Type: arrow.PrimitiveTypes.Int32},
		{Name: "town", Type: arrow.BinaryTypes.String},
		{Name: "price", Type: arrow.PrimitiveTypes.Float64},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(rows))
	if err != nil {
		log.Fatal(err)
	}
	return batch
}
