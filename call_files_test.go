package xgbrun_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/worker"
)

func init() { functions["add a file and die"] = addAFileAndDie }

// addAFileAndDie does that once, and otherwise counts its rows.
func addAFileAndDie(_ context.Context, g *worker.Group, path []byte) ([]byte, error) {
	if _, err := os.Stat(string(path)); err != nil && g.Rank == 1 {
		return nil, errors.Join(os.WriteFile(string(path), []byte("x\n4\n5\n"), 0o666), syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	var rows int64
	for batch, err := range g.Share("x") {
		if err != nil {
			return nil, err
		}
		rows += batch.NumRows()
	}
	return fmt.Append(nil, rows), nil
}

func TestAFunctionThatIsRunAgainGetsTheSameFiles(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "a.csv"), []byte("x\n0\n1\n2\n3\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	j := xgbrun.Job{Data: xgbrun.Data{Paths: []string{folder}}, Cluster: xgbrun.Cluster{Workers: 2, MaxRestarts: new(1)}}
	added := filepath.Join(folder, "b.csv")
	counts, err := xgbrun.Call(t.Context(), j, "add a file and die", []byte(added))
	if _, notAdded := os.Stat(added); err != nil || notAdded != nil || fmt.Sprintf("%s", counts) != "[2 2]" {
		t.Errorf("the workers counted %s rows, with the errors %v and %v", counts, err, notAdded)
	}
}
