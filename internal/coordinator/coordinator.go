// Package coordinator leads one attempt at a job. It runs in the first worker, beside the tracker.
//
// Package group knows who the workers are, how to ask them, and whom to blame. Package tasks knows what to
// ask. This package joins the two, and talks to the driver.
package coordinator

import (
	"context"
	"net"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// Config is what the coordinator works with.
type Config struct {
	Order protocol.Order
	Lead  protocol.Lead

	Network network.Network
	// Listener accepts the other workers, and Self leads to the one in this process.
	Listener net.Listener
	Self     net.Conn
	// Driver gets the events and results, and FromDriver has what it says in turn.
	Driver     *wire.Conn
	FromDriver <-chan any
	// Asker gets its answers.
	Asker *protocol.Asker

	Services tasks.Services
}

// Run does the task and tells the driver how it ended. It leaves the workers'
// streams open until ctx ends: were they to close, each worker would report that as a loss.
func Run(ctx context.Context, config Config) {
	driver := newDriverLink(ctx, config.Driver, config.FromDriver, config.Asker)
	g := group.New(ctx, group.Config{
		Order: config.Order, Nodes: config.Lead.Nodes,
		KeptFiles: config.Lead.KeptFiles, KeepFiles: func(files protocol.KeptFiles) { config.Driver.Post(files) },
		Network: config.Network, Listener: config.Listener, Self: config.Self,
		Emit: func(event job.Event) { driver.Keep(event) }, Interrupted: driver.ended,
	})

	done, err := runTask(g, config.Lead.Task, driver, config.Services)
	if err != nil {
		// A loss is secondary for the driver: it may have seen the process end, and know how.
		driver.Keep(protocol.Failure{Err: fault.From(err), Secondary: fault.IsLost(err), Attributed: true})
	} else {
		driver.Keep(done)
	}

	// Only a driver under a scheduler sends a verdict. Any other now ends this process.
	g.IgnoreReplies()
	if verdict, ok := driver.awaitVerdict(); ok {
		g.Announce(verdict)
		driver.Keep(protocol.VerdictPassed{})
	}
}

func runTask(g *group.Group, task protocol.Task, driver tasks.Driver, services tasks.Services) (protocol.Done, error) {
	if err := g.Assemble(); err != nil {
		return protocol.Done{}, err
	}
	done, err := tasks.Run(g, task, driver, services)
	if err != nil {
		return done, err
	}
	all := g.Summary()
	done.Summary.Seconds, done.Summary.Workers, done.Summary.Rows = all.Seconds, all.Workers, all.Rows
	done.Summary.Lineage = all.Lineage
	return done, nil
}
