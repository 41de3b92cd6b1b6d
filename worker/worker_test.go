package worker

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/job"
)

func TestEveryCallHasAHandler(t *testing.T) {
	// The session adds these two, and refuses to run if any other is missing.
	expectEqual(t, new(worker).handlers().Unhandled(), []string{"probe", "reserve port"})
}

func TestAWorkerListsLibxgboostButNotTheCLibrary(t *testing.T) {
	var names []string
	for _, path := range new(worker).describeProcess().Hello.Libraries {
		name, _, _ := strings.Cut(filepath.Base(path), ".so")
		names = append(names, name)
	}
	if !slices.Contains(names, "libxgboost") || slices.Contains(names, "libc") || slices.Contains(names, "libm") {
		t.Errorf("got %q", names)
	}
}

func TestAWorkerListsItsCustomCode(t *testing.T) {
	config := Config{
		Functions:  map[string]Function{"count": func(context.Context, *Group, []byte) ([]byte, error) { return nil, nil }},
		Objectives: map[string]Objective{"huber": nil}, Metrics: map[string]Metric{"gain": {}},
	}
	expectEqual(t, config.provides(), []string{`function "count"`, `metric "gain"`, `objective "huber"`})
}

func TestFilesNeedAStoreThatKeepsToTheAgentsRoots(t *testing.T) {
	files := frames.Input{Paths: []string{"train.csv"}}
	_, err := setup{}.tryInputs(t, taskOf(job.Job{}), files)
	expectError(t, err, job.ErrorInput, "the workers' program cannot read or write files; give worker.Main a Store, such as files.Store{}")
	_, err = setup{slot: launch.Slot{Confined: true}}.tryInputs(t, taskOf(job.Job{}), files)
	expectError(t, err, job.ErrorFailed, "this worker cannot keep to its agent's data roots")
}
