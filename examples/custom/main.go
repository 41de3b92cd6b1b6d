// Command custom is its own worker, so it can bring Go code to every rank: a
// function that counts values, an objective, and a metric.
//
//	go run ./examples/custom testdata/flights
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/partition/files"
	"github.com/xgbrun/xgbrun/worker"
)

func main() {
	worker.Main(worker.Config{
		Store:      files.Store{},
		Functions:  map[string]worker.Function{"count": count},
		Objectives: map[string]worker.Objective{"cautious": cautious},
		Metrics:    map[string]worker.Metric{"recall": {Sums: recall, Maximize: true}},
	})
	if len(os.Args) != 2 {
		log.Fatal("usage: custom FOLDER")
	}
	ctx := context.Background()
	j := xgbrun.Job{Data: xgbrun.Data{Paths: []string{os.Args[1] + "/train"}}, Cluster: xgbrun.Cluster{Workers: 2}}

	counts, err := xgbrun.Call(ctx, j, "count", []byte("destination"))
	if err != nil {
		log.Fatal(err)
	}
	for rank, text := range counts {
		fmt.Printf("rank %d: %s\n", rank, text)
	}

	j.Labels = []string{"late"}
	j.Valid = []xgbrun.Data{{Paths: []string{os.Args[1] + "/valid"}}}
	j.Params = xgbrun.Params{"objective": "binary:logistic"}
	j.Rounds = 20
	j.CustomObjective = "cautious"
	j.CustomMetrics = []string{"recall"}
	result, err := xgbrun.Train(ctx, j)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("recall %.2f\n", result.Summary.Metrics["valid"]["recall"])
}

// count adds up the values of one column that are not null, over all workers.
func count(_ context.Context, g *worker.Group, column []byte) ([]byte, error) {
	var own int64
	for batch, err := range g.Share(string(column)) {
		if err != nil {
			return nil, err
		}
		own += batch.NumRows() - int64(batch.Column(0).NullN())
	}
	all := []int64{own}
	err := worker.Allreduce(g, all, worker.Sum)
	return fmt.Appendf(nil, "%d of %d values", own, all[0]), err
}

// cautious is the logistic loss, with a missed late flight costing four false alarms.
func cautious(margins []float32, truth worker.Truth, grad, hess []float32) error {
	for i, margin := range margins {
		p := float32(1 / (1 + math.Exp(float64(-margin))))
		late := truth.Labels[0][i]
		cost := truth.Weights[i] * (1 + 3*late)
		grad[i], hess[i] = cost*(p-late), cost*p*(1-p)
	}
	return nil
}

// recall gives the late flights that were foreseen, and all late flights. The metric is the ratio of their totals.
func recall(predictions []float32, truth worker.Truth) ([]float64, error) {
	var foreseen, late float64
	for i, p := range predictions {
		late += float64(truth.Labels[0][i])
		if p > 0.5 {
			foreseen += float64(truth.Labels[0][i])
		}
	}
	return []float64{foreseen, late}, nil
}
