package tasks

import (
	"fmt"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// train fits one model. It streams each round to the driver, which makes the checkpoints and the model's file.
func train(g *group.Group, task protocol.Train, driver Driver, services Services) (done protocol.Done, err error) {
	data, err := load(g, singleModel(task), services)
	if err != nil {
		return done, err
	}
	m, err := build(g, data, data.plan.job.holdout, data.specs[0])
	if err != nil {
		return done, err
	}

	spec := data.specs[0]
	start := newFit(m, spec, services.Metrics)
	announceStopping(g, start.stopping, fmt.Sprintf("on the set %q", start.watchedSet))
	hasModel := m.startModel != nil
	if err := stageModel(g, m, m.startModel); err != nil {
		return done, err
	}
	if task.Resume != nil { // The workers have the model now, and it may be large.
		task.Resume.Model, m.startModel = nil, nil
		services.FreeMemory()
	}
	if err := startStaged(g, m, spec, hasModel); err != nil {
		return done, err
	}
	stream := roundStream{g: g, matrices: m}
	begin, err := stream.begin(start)
	if err != nil {
		return done, err
	}
	driver.Keep(begin)

	err = boost(g, m, spec, start, services.Metrics, func(progress fit) error {
		if !stream.isDue(progress) {
			return nil
		}
		rounds, err := stream.latest(progress)
		switch {
		case err != nil:
			return err
		case progress.over():
			done.Last = &rounds
		default:
			driver.Keep(rounds)
		}
		return nil
	})
	if err != nil {
		return done, err
	}
	err = measure(g, m, protocol.MeasureRequest{Release: true})
	g.EndPhase("report")
	return done, err
}

// load goes from a job to decoded rows on every worker.
func load(g *group.Group, j trainingJob, services Services) (dataset, error) {
	inv, err := takeInventory(g, j.Train)
	if err != nil {
		return dataset{}, err
	}
	p, err := makePlan(g, inv, j, services.Library)
	if err != nil {
		return dataset{}, err
	}
	return scan(g, p)
}
