package tasks

import (
	"fmt"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// train fits one model, with checkpoints on the way.
func train(g *group.Group, task protocol.Train, driver Driver, services Services) (done protocol.Done, err error) {
	data, err := load(g, singleModel(task), services)
	if err != nil {
		return done, err
	}
	m, err := build(g, data, data.plan.job.holdout, data.specs)
	if err != nil {
		return done, err
	}

	spec := data.specs[0]
	saver := checkpointer{g: g, matrices: m, driver: driver, freeMemory: services.FreeMemory}
	start := newFit(m, spec, services.Metrics)
	announceStopping(g, start.stopping, fmt.Sprintf("on the set %q", start.watchedSet))
	result, err := boost(g, m, spec, start, services.Metrics, func(progress fit) error {
		if progress.over() { // The last round is reported together with the model.
			return nil
		}
		g.Emit(progress.lastRound())
		return saver.saveIfDue(progress.history)
	})
	if err != nil {
		return done, err
	}

	var model []byte
	if result.stopping.Rounds <= task.Resume.Round() { // The checkpoint had all rounds already.
		model = task.Resume.Model
	} else {
		if model, err = fetchModel(g, m, true); err != nil {
			return done, err
		}
		done.Events = []job.Event{result.lastRound()}
		done.Final = new(saver.checkpoint(result.history, model))
	}
	done.History = result.history
	best := result.stopping.Best
	done.Summary = job.Summary{Rounds: result.stopping.Rounds, BestRound: best, Metrics: result.history[best-1]}
	done.Model, err = spec.Finish(model, result.stopping)
	g.EndPhase("report")
	return done, err
}

// load goes from a job to decoded rows on every worker.
func load(g *group.Group, j trainingJob, services Services) (dataset, error) {
	inv, err := takeInventory(g)
	if err != nil {
		return dataset{}, err
	}
	p, err := makePlan(g, inv, j, services.Library)
	if err != nil {
		return dataset{}, err
	}
	return scan(g, p)
}
