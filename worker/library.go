package worker

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// loadLibrary loads libxgboost, and describes it.
func loadLibrary() (cgo.Library, error) {
	// OpenMP reads these once, as it is loaded, and they would cap the threads that we set.
	_ = os.Unsetenv("OMP_THREAD_LIMIT")
	_ = os.Unsetenv("OMP_DYNAMIC")
	return cgo.Load()
}

// limitThreads keeps Go's own work within the allotment. One more thread is for heartbeats, the tunnel and the coordinator.
func limitThreads(threads int) { runtime.GOMAXPROCS(threads + 1) }

// startLibrary starts the thread on which this worker calls libxgboost.
func (w *worker) startLibrary(threads int) (*cgo.Thread, error) {
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: threads, Log: func(line string) {
		if !strings.Contains(line, " got rank ") { // That line would show the ring's secret.
			w.session.Warn("libxgboost: " + line)
		}
	}})
	w.library.Store(thread)
	return thread, err
}

// libraryActivity tells whether a call of the library is in progress, and how much CPU time its threads have used.
func (w *worker) libraryActivity() (calling bool, cpu time.Duration) {
	if thread := w.library.Load(); thread != nil {
		return thread.Activity()
	}
	return false, 0
}

// enterRing starts the library and joins the ring, unless an earlier Build has.
func (w *worker) enterRing(ticket *protocol.Ticket) error {
	if w.peers != nil {
		return nil
	}
	thread, err := w.startLibrary(w.dataset.plan.Worker.Threads)
	if err != nil {
		return err
	}
	if err := selectDevice(thread, w.dataset.plan); err != nil {
		return err
	}
	w.peers = &ringPeers{thread: thread, size: 1}
	if ticket != nil {
		w.peers.place, w.peers.size = ticket.Rank, ticket.Size
	}
	return w.joinRing(thread, ticket)
}

// joinRing makes the library's collectives reach the other workers. Without a ticket, the worker stays alone.
func (w *worker) joinRing(thread *cgo.Thread, ticket *protocol.Ticket) error {
	if ticket == nil {
		return nil
	}
	entry, err := w.session.TakeTicket(*ticket)
	if err != nil {
		return err
	}
	return thread.Join(cgo.Group{
		TrackerHost: entry.TrackerHost, TrackerPort: entry.TrackerPort, TaskID: entry.TaskID, Port: entry.Port, Loopback: entry.Loopback,
	})
}

// isRingFailure reports whether err is that of a collective, which some other rank has probably caused.
func isRingFailure(err error) bool {
	failure, ok := errors.AsType[*cgo.Error](err)
	return ok && failure.Collective
}
