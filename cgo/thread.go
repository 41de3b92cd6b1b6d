package cgo

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

var (
	errClosed      = errors.New("libxgboost: used after Close")
	errOtherThread = errors.New("libxgboost: the matrix belongs to another Thread")
)

// ThreadOptions configures a Thread.
type ThreadOptions struct {
	// Threads is the size of the OpenMP team that serves the Thread's calls,
	// whatever OMP_NUM_THREADS says. The library never exceeds the CPUs that the
	// process may use. 0 means all of those.
	Threads int
	// Log receives the library's log lines. It must not call the Thread.
	Log func(line string)
}

// Thread is an OS thread on which calls to the library run, one at a time.
type Thread struct {
	options ThreadOptions
	name    string
	calls   chan func()
	stop    chan struct{}
	stopped chan struct{}
	once    sync.Once
	calling atomic.Bool

	// Only the OS thread touches these.
	owned  map[*object]struct{}
	joined bool
}

var threadCount atomic.Uint32

// nextThreadName returns a name of 6 bytes. The library adds ">nccl-w-0" for a thread
// that waits for NCCL, and cuts off the start of a name that has more than 15.
func nextThreadName() string { return fmt.Sprintf("xg%04x", uint16(threadCount.Add(1))) }

// NewThread loads the library if need be, and starts a Thread.
func NewThread(options ThreadOptions) (*Thread, error) {
	if _, err := Load(); err != nil {
		return nil, err
	}
	if options.Threads <= 0 {
		options.Threads = runtime.NumCPU()
	}
	t := &Thread{
		options: options,
		name:    nextThreadName(),
		calls:   make(chan func()),
		stop:    make(chan struct{}),
		stopped: make(chan struct{}),
		owned:   map[*object]struct{}{},
	}
	ready := make(chan error)
	go t.serve(ready)
	if err := <-ready; err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// serve takes an OS thread for itself, reports on ready whether it could set it up, and runs calls until Close.
func (t *Thread) serve(ready chan<- error) {
	// Never unlocked: the OS thread ends with the goroutine, and takes the
	// library's state and its OpenMP team along.
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// This is the main thread, which cannot end, and whose name is the process's. Start over
		// in another goroutine, and hold this thread meanwhile so that the goroutine gets a different one.
		defer runtime.UnlockOSThread()
		relay := make(chan error)
		go t.serve(relay)
		ready <- <-relay
		return
	}
	defer close(t.stopped)
	self := cgo.NewHandle(t)
	defer self.Delete()
	ready <- t.setUp(self)
	for {
		select {
		case call := <-t.calls:
			call()
		case <-t.stop:
			for o := range t.owned {
				o.release()
			}
			if t.joined {
				_ = check(C.xr_leave()) // It fails only when the tracker is gone, and cleans up even then.
			}
			return
		}
	}
}

// setUp gives the current OS thread its name, its log callback and the size of its OpenMP team.
func (t *Thread) setUp(self cgo.Handle) error {
	var args arguments
	defer args.release()
	// Threads that the library starts from here inherit the name; see Activity.
	name := args.text(t.name)
	if err := unix.Prctl(unix.PR_SET_NAME, uintptr(unsafe.Pointer(name)), 0, 0, 0); err != nil {
		return fmt.Errorf("naming the library's thread: %w", err)
	}
	if err := check(C.xr_adopt_thread(C.uintptr_t(self))); err != nil {
		return err
	}
	return check(C.xr_XGBSetGlobalConfig(args.textf(`{"nthread":%d}`, t.options.Threads)))
}

//export xrLog
func xrLog(owner C.uintptr_t, line *C.char) {
	if log := cgo.Handle(owner).Value().(*Thread).options.Log; log != nil {
		log(sentence(C.GoString(line)))
	}
}

// do runs call on the OS thread. What call takes from args lives until it returns.
func (t *Thread) do(call func(args *arguments) error) error {
	result := make(chan error)
	run := func() {
		var args arguments
		t.calling.Store(true)
		err := call(&args)
		t.calling.Store(false)
		args.release()
		result <- err
	}
	select {
	case t.calls <- run:
		return <-result
	case <-t.stop:
		return errClosed
	}
}

// Close waits for the call in progress, frees the Thread's matrices and
// boosters, leaves its group and ends it.
func (t *Thread) Close() {
	t.once.Do(func() { close(t.stop) })
	<-t.stopped
}

// object is a handle of the library. Only its Thread touches the handle.
type object struct {
	thread *Thread
	handle C.handle
	free   func(C.handle) *C.char
}

// own records a handle, so that closing the Thread frees it.
func (t *Thread) own(handle C.handle, free func(C.handle) *C.char) *object {
	o := &object{thread: t, handle: handle, free: free}
	t.owned[o] = struct{}{}
	return o
}

// do is Thread.do, but fails if the object is closed.
func (o *object) do(call func(args *arguments) error) error {
	return o.thread.do(func(args *arguments) error {
		if o.handle == nil {
			return errClosed
		}
		return call(args)
	})
}

// close frees the handle, from any goroutine.
func (o *object) close() {
	_ = o.do(func(*arguments) error { // It fails only if already closed.
		o.release()
		return nil
	})
}

// release frees the handle. Call it on the OS thread.
func (o *object) release() {
	_ = check(o.free(o.handle)) // It fails only for a nil handle.
	o.handle = nil
	delete(o.thread.owned, o)
}
