// Package group is the coordinator's view of the workers: who they are, how to ask them something, and
// which of them is to blame when that fails. It knows nothing of training.
//
// One goroutine uses a Group: first Assemble, and then Ask, one call at a time. For calls side by side, Divide it.
// After an error the group is of no more use, since it fails and restarts as a whole.
package group

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// Config is what a Group works with.
type Config struct {
	Order protocol.Order
	// Nodes is as in protocol.Lead.
	Nodes []string
	// KeptFiles is too, and KeepFiles sends the driver more.
	KeptFiles map[int]protocol.KeptFiles
	KeepFiles func(protocol.KeptFiles)

	Network network.Network
	// Listener accepts the other workers, and Self leads to the one in this process.
	Listener net.Listener
	Self     net.Conn
	// Emit passes an event to the driver. It is called from several goroutines.
	Emit func(job.Event)
	// Interrupted is closed if the driver has ended the job. Asking then fails, but the connections stay open.
	Interrupted <-chan struct{}
}

// Group is the workers of one attempt.
type Group struct {
	config Config
	// ctx ends with the attempt, and task once endTask says that nothing more will be asked.
	ctx, task context.Context
	endTask   func()
	roster    roster

	// joined is in the order of Nodes, with nil for a worker that is still missing. members is by rank.
	joined, members []*Member
	// own is those of the members that this part of a divided group has, and otherwise all.
	own []*Member
	// parts is what Divide has made of the group.
	parts []*Group
	// arrivals has all that the members say, except events.
	arrivals chan arrival
	// ring is nil until one is formed.
	ring *Ring

	// inputs is for the lineage. It is nil for a task that reads no data.
	inputs []job.Input

	phases *phases
}

// phases is the time of each phase so far, and the start of the present one.
type phases struct {
	seconds map[string]float64
	start   time.Time
}

// Member is one worker.
type Member struct {
	// Worker is its entry in the job's summary. Tasks fill in the rows, storage and usage.
	job.Worker
	protocol.Join

	conn *wire.Conn
	// from and to are the ends of its connection. The worker in this process has none.
	from, to netip.Addr
	// fixedThreads, if set, is an allotment that a scheduler has made.
	fixedThreads int
}

// String names the member as messages do.
func (m *Member) String() string { return fmt.Sprintf("rank %d on %s", m.Rank, m.Host) }

// New returns a group that nobody has joined yet. Its connections stay open until ctx ends.
func New(ctx context.Context, config Config) *Group {
	task, endTask := context.WithCancel(ctx)
	return &Group{
		config: config, ctx: ctx, task: task, endTask: endTask, roster: newRoster(config),
		joined: make([]*Member, len(config.Nodes)), arrivals: make(chan arrival),
		phases: &phases{seconds: map[string]float64{}, start: time.Now()},
	}
}

// Members returns the group's workers, by rank.
func (g *Group) Members() []*Member { return g.own }

// Over is closed once the task has ended, so that nothing more is to be asked.
func (g *Group) Over() <-chan struct{} { return g.task.Done() }

// Cluster returns the job's settings for its workers.
func (g *Group) Cluster() job.Cluster { return g.config.Order.Cluster }

// Input returns how the job's sets are read.
func (g *Group) Input() protocol.Input { return g.config.Order.Input }

// SetInputs notes what the job reads, for its summary.
func (g *Group) SetInputs(inputs []job.Input) { g.inputs = inputs }

// Restarted reports whether an earlier attempt at the job was lost.
func (g *Group) Restarted() bool { return g.config.Order.Restarted }

// Emit sends the user an event.
func (g *Group) Emit(event job.Event) { g.config.Emit(event) }

// Warn sends the user a warning.
func (g *Group) Warn(message string) { g.Emit(job.Event{Kind: job.EventWarning, Message: message}) }

// Warnf is Warn with a format.
func (g *Group) Warnf(format string, args ...any) { g.Warn(fmt.Sprintf(format, args...)) }

// Notef tells the user of a choice that the job has made.
func (g *Group) Notef(format string, args ...any) {
	g.Emit(job.Event{Kind: job.EventNote, Message: fmt.Sprintf(format, args...)})
}

// EndPhase adds the time since it was last called to a phase of the summary.
func (g *Group) EndPhase(name string) {
	now := time.Now()
	g.phases.seconds[name] += now.Sub(g.phases.start).Seconds()
	g.phases.start = now
}

// Summary returns the part of a job's summary that describes the workers, the inputs and the phases so far.
func (g *Group) Summary() job.Summary {
	summary := job.Summary{Seconds: maps.Clone(g.phases.seconds)}
	for _, m := range g.members {
		summary.Workers = append(summary.Workers, m.Worker)
	}
	withAllRows := g
	if len(g.parts) > 0 {
		withAllRows = g.parts[0]
	}
	for _, m := range withAllRows.own {
		summary.Rows += m.Rows
	}
	if g.inputs != nil {
		summary.Lineage = &job.Lineage{Inputs: g.inputs, Versions: map[string]string{"libxgboost": g.members[0].Library}}
	}
	return summary
}

// Announce tells the other workers how the job has ended, and waits a moment for them to end.
func (g *Group) Announce(verdict protocol.Verdict) {
	var telling sync.WaitGroup
	for _, m := range g.joined[1:] {
		if m != nil {
			telling.Go(func() { m.dismiss(verdict) })
		}
	}
	telling.Wait()
}

// dismiss sends a verdict, and waits a moment for the worker to hang up. Closing the stream first could lose the verdict.
func (m *Member) dismiss(verdict protocol.Verdict) {
	ctx, cancel := context.WithTimeout(m.conn.Context(), causeWait)
	defer cancel()
	go m.conn.Post(verdict) // The worker may be frozen.
	<-ctx.Done()
}
