// Package session is a worker's part in a job, apart from the work: it greets the driver, joins the
// coordinator, receives its calls and reports failures. In the first worker it also starts the coordinator.
//
// It has no cgo, and reaches other workers only through a network.Network. So real and simulated
// workers run the same code here, and differ only in the handlers that they pass to Run.
package session

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/internal/coordinator/tasks"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// Requests go in lockstep, so few are ever pending.
const inboxSize = 8

// Config describes a worker's process.
type Config struct {
	// Hello introduces the worker. The session fills in its versions of xgbrun, and a Node that is empty.
	Hello protocol.Hello
	PID   int
	// Provides is as in protocol.Join.
	Provides []string
	// Allotment returns the cores and the memory that the process may use.
	Allotment func() (cores.Allotment, error)
	// Activity tells whether a call of libxgboost is in progress, and how much CPU time the library has used.
	Activity func() (calling bool, cpu time.Duration)
	// IsRingFailure tells whether an error is that of a collective of libxgboost.
	IsRingFailure func(error) bool

	Network network.Network
	// Inherited, if set, returns the socket that the driver has opened for the coordinator.
	Inherited func() (net.Listener, error)
	// Services goes to the coordinator, if this worker starts it.
	Services tasks.Services
}

// Session is one worker's connections. Its methods other than Run are for the handlers of calls.
type Session struct {
	config Config
	order  protocol.Order
	driver *wire.Conn
	frames *frames.Client
	asker  *protocol.Asker
	// ctx is that of driver, with the alarm for reads that stall.
	ctx   context.Context
	alarm stall.Alarm

	// coordinator is nil until it has been reached, at coordinatorHost.
	coordinator     *wire.Conn
	coordinatorHost string
	requests        chan any
	ring            ringPorts
	// waited is the time that Run has spent waiting for requests.
	waited time.Duration

	// The heartbeat goroutine reads these, to tell a stuck worker from a busy one.
	waiting  atomic.Bool
	received atomic.Int64
}

// New takes over the stream to the driver.
func New(driver io.ReadWriteCloser, config Config) *Session {
	s := &Session{config: config, driver: wire.New(driver), requests: make(chan any, inboxSize)}
	s.frames = frames.NewClient(s.driver.Send)
	s.asker = protocol.NewAsker()
	s.ctx = stall.With(s.driver.Context(), &s.alarm)
	return s
}

// Run joins the job, and answers the coordinator's calls until one fails or the driver is gone.
// It reports the failure, and leaves the connections open: it is for the driver to end the worker.
func (s *Session) Run(server *protocol.Server) {
	protocol.ReservePort.Handle(server, s.reservePort)
	protocol.Probe.Handle(server, s.probe)
	if missing := server.Unhandled(); len(missing) > 0 {
		s.Fail(fmt.Errorf("internal error: the worker has no handler for the calls %q; add them to its handlers()", missing))
		return
	}
	if err := s.join(); err != nil {
		s.Fail(err)
		return
	}
	s.Fail(s.serve(server))
}

// serve is the worker's receive loop. It always ends with an error.
func (s *Session) serve(server *protocol.Server) error {
	for {
		request, err := s.nextRequest()
		if err != nil {
			return err
		}
		reply, err := server.Answer(request)
		if err != nil {
			return err
		}
		if err := s.coordinator.Send(reply); err != nil {
			return err
		}
	}
}

func (s *Session) nextRequest() (any, error) {
	start := time.Now()
	s.waiting.Store(true)
	defer s.waiting.Store(false)
	select {
	case request := <-s.requests:
		s.received.Add(1)
		s.waited += time.Since(start)
		return request, nil
	case <-s.Context().Done():
		return nil, context.Cause(s.Context())
	}
}

// idleCheck returns a function that tells whether the worker has only waited since
// it was last called: for the coordinator, or in a call of the library that used
// no CPU while no bytes came through the tunnel. Reading files never counts as idle: see WatchReads.
func (s *Session) idleCheck() func() bool {
	var lastReceived, lastTunnelled int64
	var lastCPU time.Duration
	return func() bool {
		received := s.received.Load()
		calling, cpu := s.config.Activity()
		tunnelled := s.ring.received()
		unchanged := received == lastReceived && cpu == lastCPU && tunnelled == lastTunnelled
		lastTunnelled = tunnelled
		lastReceived = received
		lastCPU = cpu
		return unchanged && (calling || s.waiting.Load())
	}
}

// Context ends with the stream to the driver, just before the process does.
func (s *Session) Context() context.Context { return s.ctx }

// WatchReads makes a read under Context that stalls a warning, and then a loss. Call it before the first read.
func (s *Session) WatchReads(self job.Placement) {
	if s.alarm.Timeout != 0 {
		return
	}
	s.alarm.Timeout = s.order.Cluster.ReadTimeout
	s.alarm.Warn = func(message string) { s.Warn(fmt.Sprintf("rank %d on %s: %s", self.Rank, self.Host, message)) }
	s.alarm.Lose = s.Fail
}

// Order returns the driver's order.
func (s *Session) Order() protocol.Order { return s.order }

// Sets returns the job's sets, as the driver has them.
func (s *Session) Sets() ([]frames.Input, error) { return s.frames.Sets(s.Context()) }

// Ask puts a question to the hooks of this worker's driver.
func (s *Session) Ask(question protocol.Question) (protocol.Answer, error) {
	return s.asker.Ask(s.Context(), s.driver.Post, question)
}

// Waited returns the time so far in which the worker had no call to answer.
func (s *Session) Waited() time.Duration { return s.waited }

// upstream is the coordinator, which weighs what one worker says against the others. Until that is reached, it is the driver.
func (s *Session) upstream() *wire.Conn { return cmp.Or(s.coordinator, s.driver) }

// Emit sends the user an event.
func (s *Session) Emit(event job.Event) { s.upstream().Post(event) }

// Warn sends the user a warning.
func (s *Session) Warn(text string) { s.Emit(job.Event{Kind: job.EventWarning, Message: text}) }

// Fail reports a failure. A handler returns its error instead; this is for work that goes on after its reply.
func (s *Session) Fail(err error) {
	failure := protocol.Failure{Err: fault.From(err)}
	switch {
	case s.Context().Err() != nil: // Whatever the error says, it is not the job's fault, and another attempt may succeed.
		failure = protocol.Failure{Err: fault.Lost("its driver is gone")}
	case s.config.IsRingFailure(err):
		failure = protocol.Failure{Err: fault.Lost("it lost touch with another rank: %v", err), Secondary: true}
	}
	s.upstream().Post(failure)
}
