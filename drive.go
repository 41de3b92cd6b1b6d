package xgbrun

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
)

// run is one call of Train, Predict or the like.
type run struct {
	driver.Config
	options
	// unsaved says what became of a finished model that is not where the job wants it.
	unsaved error
}

// start does the checks that all kinds of job share.
func start(cluster Cluster, given []Option) (r *run, err error) {
	r = &run{options: options{emit: func(Event) {}, binary: "xgbrun", mode: driver.AllWorkers{}}}
	if self, err := os.Executable(); err == nil && launch.Serves() {
		r.binary = self
	}
	for _, option := range given {
		option(&r.options)
	}
	r.Config = driver.Config{Mode: r.mode, Connect: launch.Connect, Emit: r.emit}
	r.Cluster, err = r.Mode.Complete(cluster)
	if err != nil {
		return nil, err
	}
	if strings.Contains(r.Cluster.Scratch, "://") {
		return nil, fault.File(r.Cluster.Scratch, "", "--scratch takes a folder on a disk, not a URL")
	}
	r.Binary, err = exec.LookPath(r.binary)
	if err != nil {
		return nil, fault.Failed("cannot find the program for workers: %v; "+
			"put xgbrun on PATH, start main with worker.Main, or use WithWorkerBinary", err)
	}
	r.Mode.Introduce(r.Emit)
	return r, nil
}

// checkSchemes refuses every URL among some paths that no storage takes.
func checkSchemes(paths ...string) error {
	var problems []error
	for _, path := range paths {
		problems = append(problems, storage.CheckScheme(path))
	}
	return fault.All(problems...)
}

// drive runs the job on some sets, the first of which is its Data.
func (r *run) drive(ctx context.Context, sets ...Data) (protocol.Done, error) {
	for i := range sets {
		flag := "--data"
		if i > 0 {
			flag = "--valid"
		}
		if err := r.checkSet(sets[i], flag); err != nil {
			return protocol.Done{}, err
		}
	}
	if err := r.resolveInput(sets); err != nil {
		return protocol.Done{}, err
	}
	source, release := frames.Gather(ctx, sets, r.Cluster.Scratch)
	defer release()
	r.Sets = source
	r.Conclude = r.conclude
	done, err := driver.Run(ctx, r.Config)
	if r.unsaved != nil { // Of a job that was stopped, the driver says only that.
		return done, r.unsaved
	}
	if fault.IsInput(err) {
		// If one of the caller's readers failed, its own error wraps the cause, which the copy from a worker has lost.
		// The context is cancelled so that source does not wait.
		ended, cancel := context.WithCancel(ctx)
		cancel()
		if _, original := source(ended); fault.IsInput(original) {
			err = original
		}
	}
	return done, err
}

// checkSet checks the way in which a set gives its rows.
func (r *run) checkSet(data Data, flag string) error {
	ways := 0 // in which the set gives its rows
	for _, n := range []int{len(data.Paths), len(data.Frame), len(data.Readers)} {
		ways += min(n, 1)
	}
	ownRows := r.Mode.HasOwnRows()
	switch {
	case ways > 1:
		return fault.Input("a set takes only one of Paths, Frame and Readers")
	case ownRows && len(data.Paths) > 0:
		return fault.Input("a rank whose training rows are sent to it takes no paths")
	case (ways == 0 && !ownRows) || slices.Contains(data.Paths, ""):
		return fault.Input("%s needs a file, folder, glob or frame", flag)
	case slices.Contains(data.Frame, nil) || slices.Contains(data.Readers, nil):
		return fault.Input("%s has a partition that is nil", flag)
	case len(data.Paths) == 0 && r.Cluster.LocalData && !ownRows:
		return fault.Input("LocalData is about paths; with a frame, each host would get all of its rows")
	}
	return nil
}

// withoutRows returns the part of a set that can be sent to workers: not its frame or its readers.
func withoutRows(data Data) Data { return Data{Name: data.Name, Paths: data.Paths} }

// readModel returns a model that is given by its path or its bytes.
func readModel(ctx context.Context, path string, model []byte) (_ []byte, err error) {
	if path != "" && model != nil {
		return nil, fault.Input("give a model by its path or by its bytes, not both")
	}
	if path != "" {
		model, err = storage.Read(ctx, path)
		if err != nil && ctx.Err() != nil {
			return nil, fault.Cancelled(ctx)
		}
		if err != nil {
			return nil, storage.Unreadable(path, "the model", err)
		}
	}
	if len(model) == 0 {
		return nil, fault.File(path, "", "cannot read the model: it is empty")
	}
	return model, nil
}

func checkExtension(path string, allowed ...string) error {
	if err := storage.CheckScheme(path); err != nil { // The next message would show a URL's signature.
		return err
	}
	if !slices.Contains(allowed, strings.ToLower(filepath.Ext(path))) {
		return fault.File(path, "", "the name must end in %s", strings.Join(allowed, " or "))
	}
	return nil
}

// finish reports a job's end, and turns every error into an *Error. r may be nil if err is not.
func (r *run) finish(summary Summary, err error) error {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed
	}
	if err != nil {
		return &Error{Kind: job.ErrorFailed, Message: err.Error(), Err: err}
	}
	r.Emit(Event{Kind: job.EventDone, Summary: &summary})
	return nil
}
