package cgo

// #include "shim.h"
import "C"

import (
	"errors"
	"unsafe"
)

// Group says how to join other ranks.
type Group struct {
	TrackerHost string
	TrackerPort int
	// TaskID identifies this worker to the tracker.
	TaskID string
	// Port is where this rank listens for its peers; 0 lets the system pick.
	Port int
}

// The library's timeout bounds the wait for a slow peer as well as for a dead
// one, and does not always fire. Telling them apart is the caller's job. This is
// the most seconds that fit the library's 32-bit milliseconds.
const collectiveTimeout = 2_000_000

// Join makes the Thread one rank of a group, until it is closed. It returns when
// all ranks have joined. From then on, making a matrix, Update, Eval and Sum are
// collectives: every rank must make the same calls in the same order. They wait
// for a silent peer indefinitely; see Activity.
func (t *Thread) Join(group Group) error {
	if group.TrackerHost == "" {
		return errors.New("libxgboost: joining a group needs the tracker's address")
	}
	return t.do(func(args *arguments) error {
		if t.joined {
			return errors.New("libxgboost: the Thread is in a group already")
		}
		err := check(C.xr_join(args.textf(
			`{"dmlc_tracker_uri":%s,"dmlc_tracker_port":%d,"dmlc_task_id":%s,"dmlc_worker_port":%d,"dmlc_timeout":%d}`,
			quote(group.TrackerHost), group.TrackerPort, quote(group.TaskID), group.Port, collectiveTimeout)))
		t.joined = err == nil
		return err
	})
}

// Sum replaces each value by its sum over the group. Outside a group it does nothing.
func (t *Thread) Sum(values []float64) error {
	const float64Type, sumOp = 2, 2
	return t.do(func(*arguments) error {
		if !t.joined || len(values) == 0 {
			return nil
		}
		return check(C.xr_XGCommunicatorAllreduce(unsafe.Pointer(&values[0]), C.size_t(len(values)), float64Type, sumOp))
	})
}
