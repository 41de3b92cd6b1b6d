package xgbrun_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
)

// sampledJob is small, but has all that a checkpoint must restore: sampling, metrics and early stopping.
func sampledJob(t *testing.T) xgbrun.Job {
	j := sampleJob(frame(t, 0, 500), 1)
	j.Valid = []xgbrun.Data{frame(t, 500, 700)}
	j.EarlyStopping = 20
	j.Params["subsample"] = 0.8
	j.Checkpoint = filepath.Join(t.TempDir(), "kept")
	return j
}

func TestAFolderThatBreaksDoesNotEndTheJob(t *testing.T) {
	j := sampledJob(t)
	var warning string
	got := train(t, j, xgbrun.WithEvents(func(e xgbrun.Event) {
		if e.Kind == job.EventCheckpoint {
			if err := os.Rename(j.Checkpoint, j.Checkpoint+".gone"); err != nil {
				t.Error(err)
			}
		}
		if e.Kind == job.EventWarning {
			warning = e.Message
		}
	}))
	if !strings.Contains(warning, "the checkpoint of round 8 is kept only in memory") {
		t.Errorf("the last warning is %q", warning)
	}

	j.Checkpoint = ""
	want := train(t, j)
	if !bytes.Equal(got.Model, want.Model) || !reflect.DeepEqual(got.History, want.History) {
		t.Error("the model or its history differs from the undisturbed one")
	}
	if got.Summary.BestRound != want.Summary.BestRound || !reflect.DeepEqual(got.Summary.Metrics, want.Summary.Metrics) {
		t.Errorf("got %+v, want %+v", got.Summary, want.Summary)
	}
}

func TestASecondJobOnAFolderIsRefused(t *testing.T) {
	j := sampledJob(t)
	var second error
	train(t, j, xgbrun.WithEvents(func(e xgbrun.Event) {
		if e.Kind == job.EventCheckpoint {
			_, second = xgbrun.Train(t.Context(), j)
		}
	}))
	expectRefusal(t, second, "another job is using this checkpoint folder")
}
