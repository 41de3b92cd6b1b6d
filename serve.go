package xgbrun

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/plugin"
)

// NewRunner returns what `xgbrun plugin` serves, which is a plugin.Evaluator too. A program with
// custom objectives or metrics can be a plugin too: plugin.Serve(xgbrun.NewRunner()).
func NewRunner(options ...Option) plugin.Runner { return &runner{options: options} }

var _ plugin.Evaluator = (*runner)(nil)

type runner struct {
	options []Option

	mu sync.Mutex
	// listener is the port that StartTracker has opened and described in env. It is nil once rank 0 has taken it.
	listener net.Listener
	env      plugin.Env
}

func (p *runner) Describe(ctx context.Context) (slot plugin.Slot, err error) {
	r, err := start(Cluster{}, p.options)
	if err != nil {
		return slot, err
	}
	hello, err := driver.DescribeWorker(ctx, r.Binary)
	if err != nil {
		return slot, fault.From(err)
	}
	if hello.LibraryErr != "" {
		return slot, fault.Failed("%s", hello.LibraryErr)
	}
	allotment, err := cores.Own()
	if err != nil {
		return slot, fault.From(err)
	}
	threads := cores.Divide([]cores.Allotment{allotment})[0]
	return plugin.Slot{Version: hello.Release, Library: hello.Library, Node: hello.Node, Cores: threads}, nil
}

func (p *runner) StartTracker(_ context.Context, options plugin.TrackerOptions) (plugin.Env, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close()
	}
	var err error
	p.listener, err = net.Listen("tcp", cmp.Or(options.Listen, ":0"))
	if err != nil {
		return plugin.Env{}, fault.Failed("cannot start the tracker: %v", err)
	}
	bind, port := network.Split(p.listener.Addr())
	host := bind.String()
	if bind.IsUnspecified() {
		host, _ = os.Hostname() // Without one, ranks refuse the address.
	}
	p.env = plugin.Env{Tracker: network.Join(cmp.Or(options.Advertise, host), port), Secret: rand.Text()}
	return p.env, nil
}

func (p *runner) RunRank(ctx context.Context, rank Rank, task plugin.Task) (*Result, error) {
	options, release := p.optionsOf(&rank, task)
	defer release()
	return Train(ctx, task.Job, options...)
}

func (p *runner) Submit(ctx context.Context, task plugin.Task) (*Result, error) {
	options, release := p.optionsOf(nil, task)
	defer release()
	return Train(ctx, task.Job, options...)
}

func (p *runner) Predict(ctx context.Context, task plugin.PredictTask) (*PredictResult, error) {
	options, release := p.optionsOf(nil, plugin.Task{OnEvent: task.OnEvent})
	defer release()
	return Predict(ctx, task.Job, options...)
}

func (p *runner) Evaluate(ctx context.Context, task plugin.EvalTask) (*EvalResult, error) {
	options, release := p.optionsOf(task.Rank, plugin.Task{Job: Job{Data: task.Job.Data}, OnEvent: task.OnEvent})
	defer release()
	return Evaluate(ctx, task.Job, options...)
}

func (p *runner) CV(ctx context.Context, task plugin.CVTask) (*CVResult, error) {
	options, release := p.optionsOf(task.Rank, plugin.Task{Job: task.Job.Job, Hooks: task.Hooks, OnEvent: task.OnEvent})
	defer release()
	return CV(ctx, task.Job, options...)
}

func (p *runner) Tune(ctx context.Context, task plugin.TuneTask) (*TuneResult, error) {
	training := plugin.Task{
		Job: task.Job.Job, Resume: task.Resume, Hooks: task.Hooks, OnEvent: task.OnEvent, OnCheckpoint: task.OnCheckpoint,
	}
	options, release := p.optionsOf(task.Rank, training)
	defer release()
	return Tune(ctx, task.Job, options...)
}

// optionsOf returns the options that run a task as one rank, or as a whole job if rank is nil. Call release when the job has ended.
func (p *runner) optionsOf(rank *Rank, task plugin.Task) (all []Option, release func()) {
	all = append(slices.Clone(p.options), func(o *options) {
		o.resume = task.Resume
		if hasHooks(task.Hooks) {
			o.hooks = task.Hooks
		}
		o.onCheckpoint = task.OnCheckpoint
		if task.OnEvent != nil {
			o.emit = task.OnEvent
		}
	})
	if rank == nil {
		return all, func() {}
	}
	mode := driver.OneRank{Rank: *rank, OwnRows: len(task.Job.Data.Paths) == 0, Listener: p.takeListener(*rank)}
	return append(all, func(o *options) { o.mode = mode }), func() {
		if mode.Listener != nil {
			_ = mode.Listener.Close()
		}
	}
}

// takeListener hands over the port that StartTracker has opened, if this is the rank that it is for. Otherwise it returns nil.
func (p *runner) takeListener(rank Rank) net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	if rank.Index != 0 || p.env != (plugin.Env{Tracker: rank.Tracker, Secret: rank.Secret}) {
		return nil
	}
	listener := p.listener
	p.listener = nil
	return listener
}
