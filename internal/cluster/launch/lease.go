package launch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

// contestTime is how long an unconfirmed lease makes other jobs wait. One that is older belongs to a job that
// is itself waiting for hosts, and may do so for long.
const contestTime = 5 * time.Second

// These are behind the errors of an agent that works, but not for this job at present.
var (
	ErrBusy     = errors.New("the agent is busy")
	ErrDraining = errors.New("the agent is shutting down")
)

func refusal(reason error, message string) error {
	return &job.Error{Kind: job.ErrorFailed, Message: message, Err: reason}
}

// Leases gives an agent to one job at a time. The zero value is a free agent.
//
// Two jobs that claim the same agents at once may each get some. Every agent then favours the same job, the one with
// the lower ID: that one waits, while the other is refused and lets go. A job that has its agents confirms
// its leases, and from then on all others are refused at once.
type Leases struct {
	mu       sync.Mutex
	current  *Lease
	draining bool
}

// Lease is one job's claim on an agent.
type Lease struct {
	leases     *Leases
	id, driver string
	granted    time.Time
	// ctx ends with the claim, which stops its workers.
	ctx     context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	// Confirm says that the job has all the agents that it needs.
	Confirm func()
	// Drain closes draining. over is closed once the lease has ended and its workers are gone.
	confirmed, draining, over chan struct{}
}

// Claim gives the agent to a job, until ctx ends or the lease is released. driver names the job to others.
func (s *Leases) Claim(ctx context.Context, id, driver string) (*Lease, error) {
	for {
		lease, holder, err := s.tryClaim(ctx, id, driver)
		if holder == nil {
			return lease, err
		}
		if id > holder.id || !holder.givesWay(ctx) {
			return nil, refusal(ErrBusy, ErrBusy.Error()+" with a job from "+holder.driver)
		}
	}
}

// tryClaim returns either a new lease, or the one that is in its way.
func (s *Leases) tryClaim(ctx context.Context, id, driver string) (lease, holder *Lease, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.current
	switch {
	case old != nil && old.id == id: // The driver has given up its old connection.
		old.end()
	case s.draining:
		return nil, nil, refusal(ErrDraining, ErrDraining.Error())
	case old != nil:
		return nil, old, nil
	}
	lease = &Lease{
		leases: s, id: id, driver: driver, granted: time.Now(),
		confirmed: make(chan struct{}), draining: make(chan struct{}), over: make(chan struct{}),
	}
	lease.Confirm = sync.OnceFunc(func() { close(lease.confirmed) })
	lease.ctx, lease.end = context.WithCancel(ctx)
	if s.draining {
		close(lease.draining)
	}
	s.current = lease
	return lease, nil, nil
}

// givesWay waits until the lease's job has either let go or shown that it will not.
func (l *Lease) givesWay(ctx context.Context) bool {
	select {
	case <-l.over:
		return true
	case <-l.confirmed:
	case <-time.After(contestTime - time.Since(l.granted)):
	case <-ctx.Done():
	}
	return false
}

// Release ends the lease, waits for its workers to be gone, and frees the agent.
func (l *Lease) Release() {
	s := l.leases
	s.mu.Lock()
	l.end() // Under the lock, so that no worker starts after it.
	s.mu.Unlock()
	l.workers.Wait()
	s.mu.Lock()
	if s.current == l {
		s.current = nil
	}
	s.mu.Unlock()
	close(l.over)
}

// addWorker counts a worker under the lease with that ID, and returns the lease. That is nil if it has ended.
func (s *Leases) addWorker(id string) *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.current
	if l == nil || l.id != id || l.ctx.Err() != nil {
		return nil
	}
	l.workers.Add(1)
	return l
}

// Drain refuses new jobs, and waits for the present one to let go.
func (s *Leases) Drain() {
	for {
		s.mu.Lock()
		current := s.current
		if current != nil && !s.draining {
			close(current.draining)
		}
		s.draining = true
		s.mu.Unlock()
		if current == nil {
			return
		}
		<-current.over
	}
}
