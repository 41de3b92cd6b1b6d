package tasks

import (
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
	custom := withHookMetric(g, services.Metrics, task.Hooks.Metric, driver, true)
	start := newFit(m, spec, custom)
	if !task.Hooks.Metric.Whole { // That gives the name of what is watched only with its first value.
		start.announceStopping(g)
	}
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
	stream := &roundStream{g: g, matrices: m}
	begin, err := stream.begin(start)
	if err != nil {
		return done, err
	}
	driver.Keep(begin)

	if task.Hooks.Callback {
		err = boostWithCallback(stream, start, custom, driver)
	} else {
		done.Last, err = boostStreaming(stream, start, custom, driver)
	}
	if err != nil {
		return done, err
	}
	err = measure(g, m, protocol.MeasureRequest{Release: true})
	g.EndPhase("report")
	return done, err
}

// boostStreaming sends the driver the rounds as they are due, and returns the last ones.
func boostStreaming(stream *roundStream, start fit, custom map[string]Metric, driver Driver) (last *protocol.Rounds, err error) {
	m := stream.matrices
	err = boost(stream.g, m, m.data.specs[0], start, custom, func(progress *fit) error {
		stream.announceLateStopping(progress)
		if !stream.isDue(*progress) {
			return nil
		}
		rounds, err := stream.latest(*progress)
		switch {
		case err != nil:
			return err
		case progress.over():
			last = &rounds
		default:
			driver.Keep(rounds)
		}
		return nil
	})
	return last, err
}

// boostWithCallback sends the driver every round at once, since the callback may ask it for the model.
func boostWithCallback(stream *roundStream, resumed fit, custom map[string]Metric, driver Driver) error {
	m := stream.matrices
	caller := newCallback(driver, m)
	start, err := caller.replay(resumed)
	if err != nil {
		return err
	}
	if len(start.history) < len(resumed.history) { // The model ends before the checkpoint does.
		begin, err := stream.begin(start)
		if err != nil {
			return err
		}
		driver.Keep(begin)
	}
	return boost(stream.g, m, m.data.specs[0], start, custom, func(progress *fit) error {
		stream.announceLateStopping(progress)
		rounds, err := stream.latest(*progress)
		if err != nil {
			return err
		}
		driver.Keep(rounds)
		return caller.consult(progress)
	})
}

// announceLateStopping says what early stopping watches, once a metric of the whole set has given its first value a name.
func (s *roundStream) announceLateStopping(progress *fit) {
	if len(progress.history) == 1 && s.matrices.data.plan.job.Hooks.Metric.Whole {
		progress.announceStopping(s.g)
	}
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
