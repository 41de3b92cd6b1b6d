// Package tasks is what the coordinator asks of the workers, for each kind of job.
//
// A task is a few lines that compose phases. A phase takes values and returns one:
//
//	takeInventory  what files, columns and rows there are
//	makePlan       the model's spec, and who reads which rows
//	scan           decoded rows on every worker, with the same categories and classes
//	build          bins and matrices, for any number of fits
//	boost          one fit, round by round
//
// cv and tune are searches: a planner says which fits need rounds, and rings of workers train those side by side.
//
// Phases reach the workers only through group.Ask, and libxgboost only through Services.
package tasks

import (
	"errors"
	"fmt"
	"io"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/partition"
)

// Driver takes what a task produces on its way.
type Driver interface {
	// Keep queues a protocol.Begin, protocol.Rounds or ledger.Change. It waits only if the driver is several of them behind.
	Keep(message any)
	// Ask puts a question to the caller's hooks, once the driver has all that was queued.
	Ask(protocol.Question) (protocol.Answer, error)
	// Write adds to the output of a prediction.
	io.Writer
}

// Services is what tasks need from the program that they run in.
type Services struct {
	Library modelspec.Library
	// Store writes predictions in the formats of files.
	Store partition.Store
	// Metrics has the program's custom metrics.
	Metrics map[string]Metric
	// CheckScoring checks a model against the columns that it is to score.
	CheckScoring func(task protocol.Predict, columns layout.Layout, warn func(string)) (Output, error)
	// CheckEvaluation does the same for the models of an evaluation. It returns the request's Spec and Scorings.
	CheckEvaluation func(task protocol.Eval, columns layout.Layout, warn func(string)) (protocol.HoldRequest, error)
	// FreeMemory returns unused memory to the system.
	FreeMemory func()
}

// Run does a task with a group that has assembled.
func Run(g *group.Group, task protocol.Task, driver Driver, services Services) (protocol.Done, error) {
	if _, ownLibrary := task.(protocol.Exec); !ownLibrary {
		if err := g.RequireLibrary(); err != nil {
			return protocol.Done{}, err
		}
	}
	switch task := task.(type) {
	case protocol.Train:
		return train(g, task, driver, services)
	case protocol.CV:
		return crossValidate(g, task, driver, services)
	case protocol.Tune:
		return tune(g, task, driver, services)
	case protocol.Preview:
		return preview(g, task, services)
	case protocol.Predict:
		return predict(g, task, driver, services)
	case protocol.Eval:
		return evaluate(g, task, services)
	case protocol.Exec:
		return execute(g, task)
	case protocol.Function:
		return invoke(g, task, services)
	case nil:
		return protocol.Done{}, errors.New("the first rank cannot start the job")
	}
	return protocol.Done{}, fmt.Errorf("internal error: unknown task %T", task)
}
