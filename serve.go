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

// NewRunner returns what `xgbrun plugin` serves. A program with custom objectives
// or metrics can be a plugin too: plugin.Serve(xgbrun.NewRunner()).
func NewRunner(options ...Option) plugin.Runner { return &runner{options: options} }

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
	mode := driver.OneRank{Rank: rank, OwnRows: len(task.Job.Data.Paths) == 0}
	p.mu.Lock()
	if rank.Index == 0 && p.listener != nil && p.env == (plugin.Env{Tracker: rank.Tracker, Secret: rank.Secret}) {
		mode.Listener = p.listener
		p.listener = nil
		defer mode.Listener.Close()
	}
	p.mu.Unlock()
	return Train(ctx, task.Job, append(p.optionsOf(task), func(o *options) { o.mode = mode })...)
}

func (p *runner) Submit(ctx context.Context, task plugin.Task) (*Result, error) {
	return Train(ctx, task.Job, p.optionsOf(task)...)
}

func (p *runner) Predict(ctx context.Context, task plugin.PredictTask) (*PredictResult, error) {
	return Predict(ctx, task.Job, p.optionsOf(plugin.Task{OnEvent: task.OnEvent})...)
}

func (p *runner) optionsOf(task plugin.Task) []Option {
	return append(slices.Clone(p.options), func(o *options) {
		o.resume = task.Resume
		o.onCheckpoint = task.OnCheckpoint
		if task.OnEvent != nil {
			o.emit = task.OnEvent
		}
	})
}
