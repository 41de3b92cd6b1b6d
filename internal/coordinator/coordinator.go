// Package coordinator leads one attempt at a job. It runs in the first worker,
// beside the tracker, with one control stream to each worker. It plans who reads
// which rows, settles what all must agree on, confirms checkpoints, and picks the
// root cause when things go wrong.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Config is what the coordinator works with.
type Config struct {
	protocol.Order
	protocol.Lead
	// Listener accepts the other workers, and Self leads to the one in this process.
	Listener net.Listener
	Self     net.Conn
	// Driver gets the events and results, and Replies has what it says in turn.
	Driver  *wire.Conn
	Replies <-chan any
	Store   partition.Store
	// Metrics has the program's custom metrics.
	Metrics map[string]Metric
}

// Metric is the coordinator's part of a custom metric.
type Metric struct {
	Value    func(sums []float64) (float64, error)
	Maximize bool
}

// Run does the task and tells the driver how it ended. It leaves the workers'
// streams open until ctx ends: were they to close, each worker would report that as a loss.
func Run(ctx context.Context, config Config) {
	g := &group{Config: config, ctx: ctx, arrivals: make(chan arrival), seconds: map[string]float64{}, since: time.Now()}
	if done, err := g.run(); err != nil {
		_ = config.Driver.Send(g.failure(err)) // Without a driver, this process is about to end.
	} else {
		done.Summary.Seconds = g.seconds
		for _, m := range g.members {
			done.Summary.Workers = append(done.Summary.Workers, m.Worker)
			done.Summary.Rows += m.Rows
		}
		_ = config.Driver.Send(done)
	}
	if g.Seat != nil {
		g.passVerdict()
	}
}

func (g *group) run() (protocol.Done, error) {
	if err := g.assemble(); err != nil {
		return protocol.Done{}, err
	}
	switch task := g.Task.(type) {
	case protocol.Train:
		return train(g, task)
	case protocol.CV:
		return crossValidate(g, task)
	case protocol.Preview:
		return preview(g, task)
	case protocol.Predict:
		return predict(g, task)
	case protocol.Exec:
		return protocol.Done{}, execute(g, task)
	case protocol.Call:
		return call(g, task)
	case nil:
		return protocol.Done{}, errors.New("the first rank cannot start the job")
	}
	return protocol.Done{}, fmt.Errorf("internal error: unknown task %T", g.Task)
}

// phase books the time since the last phase ended.
func (g *group) phase(name string) {
	now := time.Now()
	g.seconds[name] += now.Sub(g.since).Seconds()
	g.since = now
}

func (g *group) emit(event job.Event) { _ = g.Driver.Send(event) }

func (g *group) warn(format string, args ...any) {
	g.emit(job.Event{Kind: job.EventWarning, Message: fmt.Sprintf(format, args...)})
}
