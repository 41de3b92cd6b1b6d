package cgo

// #include "shim.h"
import "C"

import (
	"cmp"
	"errors"
	"reflect"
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
	// Loopback makes the library listen on 127.0.0.1 or ::1, where no other host
	// can reach it. Otherwise it listens on all addresses.
	Loopback bool
}

// The library's timeout bounds the wait for a slow peer as well as for a dead
// one, and does not always fire. Telling them apart is the caller's job. This is
// the most seconds that fit the library's 32-bit milliseconds.
const collectiveTimeout = 2_000_000

// Join makes the Thread one rank of a group, until it is closed. It returns when
// all ranks have joined. From then on, making a matrix, Update, Eval, Allreduce and
// Broadcast are collectives: every rank must make the same calls in the same order. They wait
// for a silent peer indefinitely; see Activity.
func (t *Thread) Join(group Group) error {
	if group.TrackerHost == "" {
		return errors.New("libxgboost: joining a group needs the tracker's address")
	}
	library, err := Load()
	if err != nil {
		return err
	}
	return t.do(func(args *arguments) error {
		if t.joined {
			return errors.New("libxgboost: the Thread is in a group already")
		}
		if group.Loopback { // Only for this call: NCCL binds its sockets later, and other hosts must reach those.
			C.xr_set_loopback_only(1)
			defer C.xr_set_loopback_only(0)
		}
		err := check(C.xr_join(args.textf(
			`{"dmlc_tracker_uri":%s,"dmlc_tracker_port":%d,"dmlc_task_id":%s,"dmlc_worker_port":%d,"dmlc_timeout":%d,"dmlc_nccl_path":%s}`,
			quote(group.TrackerHost), group.TrackerPort, quote(group.TaskID), group.Port, collectiveTimeout,
			quote(cmp.Or(library.NCCL, ncclName)))))
		if err != nil {
			return err
		}
		t.joined = true
		return nil
	})
}

// Reduction is a way to combine the values of all ranks.
type Reduction int

// The reductions.
const (
	Max Reduction = 0
	Min Reduction = 1
	Sum Reduction = 2
)

// Number is a type that ranks can combine.
type Number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// numberCodes has the library's code for each Number.
var numberCodes = map[reflect.Kind]C.int{
	reflect.Float32: 1, reflect.Float64: 2, reflect.Int8: 4, reflect.Int16: 5, reflect.Int32: 6, reflect.Int64: 7,
	reflect.Uint8: 8, reflect.Uint16: 9, reflect.Uint32: 10, reflect.Uint64: 11,
}

// Allreduce replaces each value by its reduction over the group. Outside a group
// it does nothing. The library does not notice ranks whose slices differ in length.
func Allreduce[T Number](t *Thread, values []T, reduction Reduction) error {
	if reduction < Max || reduction > Sum { // The library would abort.
		return errors.New("libxgboost: unknown reduction")
	}
	return t.do(func(*arguments) error {
		if !t.joined || len(values) == 0 {
			return nil
		}
		code := numberCodes[reflect.TypeFor[T]().Kind()]
		return check(C.xr_XGCommunicatorAllreduce(unsafe.Pointer(&values[0]), C.size_t(len(values)), code, C.int(reduction)))
	})
}

// Broadcast replaces values by those of the rank root, which must exist. Outside
// a group it does nothing. The slices must be equally long.
func Broadcast[T Number](t *Thread, values []T, root int) error {
	return t.do(func(*arguments) error {
		if !t.joined || len(values) == 0 {
			return nil
		}
		size := C.size_t(len(values)) * C.size_t(unsafe.Sizeof(values[0]))
		return check(C.xr_XGCommunicatorBroadcast(unsafe.Pointer(&values[0]), size, C.int(root)))
	})
}

// Sum is Allreduce for the commonest case.
func (t *Thread) Sum(values []float64) error { return Allreduce(t, values, Sum) }
