package cgo

// #include "shim.h"
import "C"

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/xgbrun/xgbrun/internal/modelfile/structure"
)

// Booster is a model, and the settings for adding rounds to it.
type Booster struct {
	*object
	// targets counts the label columns of the matrices that it was made with.
	targets int
	// linear says that the model has no trees, once it is configured. The library can do less with such a one.
	linear bool
}

func (t *Thread) ownBooster(handle C.handle) *Booster {
	return &Booster{object: t.own(handle, func(h C.handle) *C.char { return C.xr_XGBoosterFree(h) })}
}

// NewBooster makes an empty booster. One that will be trained needs its training
// matrix here, labels included.
func (t *Thread) NewBooster(matrices ...*Matrix) (b *Booster, err error) {
	err = t.do(func(*arguments) (err error) {
		handles := make([]C.handle, len(matrices)+1) // one more, so that &handles[0] exists without matrices
		for i, m := range matrices {
			if handles[i], err = m.handleFor(t); err != nil {
				return err
			}
		}
		var handle C.handle
		if err := check(C.xr_XGBoosterCreate(&handles[0], C.uint64_t(len(matrices)), &handle)); err != nil {
			return err
		}
		b = t.ownBooster(handle)
		for _, m := range matrices {
			b.targets = max(b.targets, m.targets)
		}
		return nil
	})
	return b, err
}

// Close frees the booster.
func (b *Booster) Close() { b.close() }

// Param is one parameter. Each metric is a Param of its own, named eval_metric.
type Param struct{ Name, Value string }

// Configure sets parameters and applies them, so that a bad value is reported
// here. In a group it is a collective.
func (b *Booster) Configure(params ...Param) (config Config, err error) {
	err = b.do(func(args *arguments) (err error) {
		if err := b.setParams(args, params); err != nil {
			return err
		}
		var n C.uint64_t
		var out C.text
		if err := check(C.xr_XGBoosterSaveJsonConfig(b.handle, &n, &out)); err != nil {
			return err
		}
		text := copyBytes(out, n)
		b.linear = bytes.Contains(text, []byte(`"gblinear_train_param"`))
		config, err = parseConfig(text, b.targets)
		return err
	})
	return config, err
}

// Set changes parameters between rounds. It is faster than Configure, but a bad value may be reported only by the next call.
func (b *Booster) Set(params ...Param) error {
	return b.do(func(args *arguments) error { return b.setParams(args, params) })
}

func (b *Booster) setParams(args *arguments, params []Param) error {
	// A library that has XGBoosterSetParams applies each XGBoosterSetParam at once,
	// which fails for parameters that depend on each other. So it gets them all in one call.
	if C.xr_has_set_params() != 0 {
		pairs := make([]string, len(params))
		for i, p := range params {
			pairs[i] = "[" + quote(p.Name) + "," + quote(p.Value) + "]"
		}
		return check(C.xr_XGBoosterSetParams(b.handle, args.textf(`{"params":[%s]}`, strings.Join(pairs, ","))))
	}
	for _, p := range params {
		if err := check(C.xr_XGBoosterSetParam(b.handle, args.text(p.Name), args.text(p.Value))); err != nil {
			return err
		}
	}
	return nil
}

// Update adds one round. The library checks the labels only when iteration is 0,
// so count from 0 even for a booster that has rounds already.
func (b *Booster) Update(iteration int, train *Matrix) error {
	return b.do(func(*arguments) error {
		matrix, err := train.handleFor(b.thread)
		if err != nil {
			return err
		}
		return check(C.xr_XGBoosterUpdateOneIter(b.handle, C.int(iteration), matrix))
	})
}

// UpdateWith is Update for an objective of the caller's own. gradient gets the
// training margins, row after row, and fills in their first and second derivatives.
func (b *Booster) UpdateWith(iteration int, train *Matrix, outputs int, gradient func(margins, grad, hess []float32) error) error {
	var grad, hess []float32
	err := b.ReadMargins(train, true, func(margins []float32) error {
		grad, hess = make([]float32, len(margins)), make([]float32, len(margins))
		return gradient(slices.Clone(margins), grad, hess)
	})
	if err != nil {
		return err
	}
	return b.UpdateFrom(iteration, train, outputs, grad, hess)
}

// UpdateFrom adds one round, whose trees are fitted to the given derivatives. They go row after row.
func (b *Booster) UpdateFrom(iteration int, train *Matrix, outputs int, grad, hess []float32) error {
	if outputs < 1 || len(grad) != len(hess) || len(grad)%outputs != 0 {
		return fmt.Errorf("libxgboost: %d and %d derivatives do not make rows of %d outputs", len(grad), len(hess), outputs)
	}
	return b.do(func(args *arguments) error {
		matrix, err := train.handleFor(b.thread)
		if err != nil {
			return err
		}
		describe := func(values []float32) C.text {
			return args.textf(`{"data":[%d,true],"typestr":"<f4","shape":[%d,%d],"version":3}`,
				address(args, values), len(values)/outputs, outputs)
		}
		return check(C.xr_XGBoosterTrainOneIter(b.handle, matrix, C.int(iteration), describe(grad), describe(hess)))
	})
}

// Metric is the value of one metric, under the library's spelling of its name.
type Metric struct {
	Name  string
	Value float64
}

// Eval computes the configured metrics, in their order.
func (b *Booster) Eval(m *Matrix) ([]Metric, error) {
	var line string
	err := b.do(func(args *arguments) error {
		matrix, err := m.handleFor(b.thread)
		if err != nil {
			return err
		}
		var out C.text
		name := args.text("")
		if err := check(C.xr_XGBoosterEvalOneIter(b.handle, 0, &matrix, &name, 1, &out)); err != nil {
			return err
		}
		line = C.GoString(out)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return parseMetrics(line)
}

// parseMetrics reads the library's line of results, "[0]\t-NAME:VALUE\t-NAME:VALUE".
func parseMetrics(line string) ([]Metric, error) {
	var metrics []Metric
	for _, entry := range strings.Split(line, "\t-")[1:] {
		colon := strings.LastIndexByte(entry, ':')
		value, err := strconv.ParseFloat(strings.Replace(entry[colon+1:], "-nan", "nan", 1), 64)
		if err != nil || colon < 0 {
			return nil, fmt.Errorf("libxgboost: unreadable metrics %q", line)
		}
		metrics = append(metrics, Metric{entry[:colon], value})
	}
	return metrics, nil
}

// Rounds returns the number of rounds in the model.
func (b *Booster) Rounds() (int, error) {
	var rounds C.int
	err := b.do(func(*arguments) error { return check(C.xr_XGBoosterBoostedRounds(b.handle, &rounds)) })
	return int(rounds), err
}

// Head returns a new booster with only the first rounds.
func (b *Booster) Head(rounds int) (head *Booster, err error) { return b.Slice(0, rounds) }

// Slice returns a new booster with only the rounds from one up to, but without, another. They count from 0.
func (b *Booster) Slice(from, to int) (slice *Booster, err error) {
	have, err := b.Rounds()
	if err != nil {
		return nil, err
	}
	// The library would take an end of 0 to mean all rounds, and fails without a message on too many.
	if from < 0 || to <= from || to > have {
		return nil, fmt.Errorf("libxgboost: cannot take %d of %d rounds, from round %d on", to-from, have, from)
	}
	err = b.do(func(*arguments) error {
		var handle C.handle
		if err := check(C.xr_XGBoosterSlice(b.handle, C.int(from), C.int(to), 1, &handle)); err != nil {
			return err
		}
		slice = b.thread.ownBooster(handle)
		return nil
	})
	return slice, err
}

// Format is an encoding of a model.
type Format string

// The formats of a model.
const (
	UBJSON Format = "ubj"
	JSON   Format = "json"
)

// largeModel is the size from which the memory that saving or loading has used is worth the time to give it back.
const largeModel = 4 << 20

// Save encodes the model. It holds no parameters for training.
func (b *Booster) Save(format Format) (model []byte, err error) {
	err = b.do(func(args *arguments) error {
		var n C.uint64_t
		var out C.text
		config := args.textf(`{"format":%s}`, quote(string(format)))
		if err := check(C.xr_XGBoosterSaveModelToBuffer(b.handle, config, &n, &out)); err != nil {
			return err
		}
		model = copyBytes(out, n)
		// Saving builds a document several times the model's size. Give that memory back to the system.
		if len(model) > largeModel {
			C.xr_trim()
		}
		return nil
	})
	return model, err
}

// Load replaces the model by one in either Format. A damaged model is refused before the library sees it.
func (b *Booster) Load(model []byte) error {
	if err := structure.Check(model); err != nil {
		return err
	}
	return b.do(func(*arguments) error {
		err := check(C.xr_XGBoosterLoadModelFromBuffer(b.handle, unsafe.Pointer(&model[0]), C.uint64_t(len(model))))
		if len(model) > largeModel {
			C.xr_trim()
		}
		return err
	})
}

// LoadBooster makes a booster of a model, for anything but training.
func (t *Thread) LoadBooster(model []byte) (b *Booster, config Config, err error) {
	if b, err = t.NewBooster(); err != nil {
		return nil, config, err
	}
	if err := b.Load(model); err != nil {
		b.Close()
		return nil, config, err
	}
	if config, err = b.Configure(); err != nil {
		b.Close()
		return nil, config, err
	}
	return b, config, nil
}

func copyBytes(data C.text, n C.uint64_t) []byte {
	return bytes.Clone(unsafe.Slice((*byte)(unsafe.Pointer(data)), n))
}
