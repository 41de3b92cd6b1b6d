package xgbrun

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/driver"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/job"
)

// configure does the checks that all kinds of job share.
func configure(cluster Cluster, given []Option) (config driver.Config, err error) {
	o := options{emit: func(Event) {}, binary: "xgbrun"}
	for _, option := range given {
		option(&o)
	}
	config.Emit = o.emit
	if config.Cluster, err = driver.Complete(cluster); err != nil {
		return config, err
	}
	if config.Binary, err = exec.LookPath(o.binary); err != nil {
		return config, fault.Failed("cannot find the program for workers: %v; put xgbrun on PATH, or use WithWorkerBinary", err)
	}
	return config, nil
}

// resolve returns a set as workers are to see it. Hosts that share files with the driver do not share its working folder.
func resolve(data Data, flag string, cluster Cluster) (Data, error) {
	if len(data.Paths) == 0 || slices.Contains(data.Paths, "") {
		return data, fault.Input("%s needs a file, folder or glob", flag)
	}
	if !driver.Remote(cluster) || cluster.LocalData {
		return data, nil
	}
	data.Paths = slices.Clone(data.Paths)
	for i, path := range data.Paths {
		var err error
		if data.Paths[i], err = filepath.Abs(path); err != nil {
			return data, err
		}
	}
	return data, nil
}

func readModel(path string) ([]byte, error) {
	model, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.File(path, "", "cannot read the model: %v", errors.Unwrap(err))
	}
	if len(model) == 0 {
		return nil, fault.File(path, "", "cannot read the model: the file is empty")
	}
	return model, nil
}

func checkExtension(path string, allowed ...string) error {
	if !slices.Contains(allowed, strings.ToLower(filepath.Ext(path))) {
		return fault.File(path, "", "the name must end in %s", strings.Join(allowed, " or "))
	}
	return nil
}

// finish reports a job's end, and gives every error the promised type.
func finish(config driver.Config, summary Summary, err error) error {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed
	}
	if err != nil {
		return &Error{Kind: job.ErrorFailed, Message: err.Error(), Err: err}
	}
	config.Emit(Event{Kind: job.EventDone, Summary: &summary})
	return nil
}
