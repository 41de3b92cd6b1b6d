package cgo

// #include "shim.h"
import "C"

import (
	"runtime"
	"runtime/cgo"
)

// OnTeam calls work on each thread of the Thread's OpenMP team at once, and waits for all. work must not call the Thread.
//
// After a call of the library those threads spin for a while, so goroutines would compete with them for the cores.
// If the library has no OpenMP, or the Thread is closed, work is called just once.
func (t *Thread) OnTeam(work func()) {
	threads := min(t.options.Threads, runtime.NumCPU()) // The library caps its team in the same way.
	if threads == 1 {
		work()
		return
	}
	handle := cgo.NewHandle(work)
	defer handle.Delete()
	closed := t.do(func(*arguments) error {
		C.xr_on_team(C.uintptr_t(handle), C.unsigned(threads))
		return nil
	})
	if closed != nil {
		work()
	}
}

//export xrWork
func xrWork(work C.uintptr_t) { cgo.Handle(work).Value().(func())() }
