package xgbrun_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
)

func ExampleTrain() {
	result, err := xgbrun.Train(context.Background(), xgbrun.Job{
		Data:    xgbrun.Data{Paths: []string{"testdata/flights/train"}},
		Valid:   []xgbrun.Data{{Paths: []string{"testdata/flights/valid"}}},
		Labels:  []string{"late"},
		Params:  xgbrun.Params{"objective": "binary:logistic"},
		Rounds:  3,
		Cluster: xgbrun.Cluster{Workers: 2},
	}, xgbrun.WithEvents(func(e xgbrun.Event) {
		if e.Kind == job.EventRound {
			fmt.Printf("round %d: %.3f\n", e.Round, e.Metrics["valid"]["logloss"])
		}
	}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Summary.Rows, "rows")
	// Output:
	// round 1: 0.483
	// round 2: 0.476
	// round 3: 0.471
	// 120000 rows
}

func ExamplePredict() {
	ctx, flights := context.Background(), xgbrun.Data{Paths: []string{"testdata/flights/valid"}}
	trained, err := xgbrun.Train(ctx, xgbrun.Job{Data: flights, Labels: []string{"late"}, Rounds: 3})
	if err != nil {
		log.Fatal(err)
	}
	scored, err := xgbrun.Predict(ctx, xgbrun.PredictJob{ModelBytes: trained.Model, Data: flights, Keep: []string{"late"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(scored.Batches[0].ColumnName(0), scored.Batches[0].ColumnName(1), scored.Summary.Rows)
	// Output: late prediction 30000
}

// The program has passed a function named "greet" to worker.Main.
func ExampleCall() {
	greetings, err := xgbrun.Call(context.Background(), xgbrun.Job{Cluster: xgbrun.Cluster{Workers: 2}}, "greet", []byte("driver"))
	if err != nil {
		log.Fatal(err)
	}
	for _, text := range greetings {
		fmt.Println(string(text))
	}
	// Output:
	// hello driver, from rank 0 of 2
	// hello driver, from rank 1 of 2
}

func ExampleError() {
	_, err := xgbrun.Train(context.Background(), xgbrun.Job{
		Data:   xgbrun.Data{Paths: []string{"testdata/flights/valid"}},
		Labels: []string{"Late"},
	})
	if failure, ok := errors.AsType[*xgbrun.Error](err); ok {
		fmt.Println(failure.Kind, failure.Column)
	}
	// Output: input Late
}
