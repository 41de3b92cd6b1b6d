package xgbrun_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
)

func TestAModelThatCannotBeSavedIsReturnedAndKeptElsewhere(t *testing.T) {
	folder, working := t.TempDir(), t.TempDir()
	t.Chdir(working)
	j := sampleJob(frame(t, 0, 500), 1)
	j.Model = filepath.Join(folder, "m.ubj")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result, err := xgbrun.Train(ctx, j, xgbrun.WithEvents(func(e xgbrun.Event) {
		if e.Kind == job.EventRound {
			_ = os.Remove(folder) // It is gone after the first round.
		}
		if strings.HasPrefix(e.Message, "cannot save the model") {
			stop()
		}
	}))
	_, path, _ := strings.Cut(failure(t, err, job.ErrorFailed).Message, "so it is saved as ")
	kept, readErr := os.ReadFile(path)
	if readErr != nil || filepath.Dir(path) != working || result == nil || !bytes.Equal(kept, result.Model) {
		t.Errorf("the job ended with %v, and reading that file with %v", err, readErr)
	}
}
