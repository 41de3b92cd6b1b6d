package rescue

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
)

const (
	modelPath = "memory://models/m.ubj"
	kept      = "memory://kept"
	never     = 1000 * time.Hour
)

// bucket is how a bucket answers a write.
type bucket func(ctx context.Context) error

func works(context.Context) error { return nil }

func full(context.Context) error { return errors.New("no space left") }

func takes(d time.Duration) bucket {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// fullAtFirst is full for 10 s. The fake clock starts at midnight.
func fullAtFirst(ctx context.Context) error {
	if time.Now().Second() < 10 {
		return full(ctx)
	}
	return nil
}

func TestWhereAndWhenAModelIsSaved(t *testing.T) {
	for name, c := range map[string]struct {
		models, checkpoints bucket
		stopAfter           time.Duration
		noWorkingFolder     bool
		// where starts the model's path. reason is in the error.
		where, reason string
		took          time.Duration
	}{
		"at once":           {works, works, never, false, modelPath, "", 0},
		"after a retry":     {fullAtFirst, works, never, false, modelPath, "", 15 * time.Second},
		"though stopped":    {takes(time.Second / 2), works, 0, false, modelPath, "", time.Second / 2},
		"a full disk":       {full, works, never, false, kept, "no space left", 30 * time.Second},
		"a write hangs":     {takes(never), works, never, false, kept, "did not finish in 30s", 30 * time.Second},
		"two writes hang":   {takes(never), takes(never), never, false, "work", "did not finish in 30s", 40 * time.Second},
		"the last resort":   {full, full, never, true, "temp", "no space left", 30 * time.Second},
		"stopped in a wait": {full, works, 2 * time.Second, false, kept, "no space left", 2 * time.Second},
		"stopped in a hang": {takes(never), takes(never), time.Second, true, "temp", "job was stopped", 5 * time.Second},
		"slow and stopped":  {takes(3 * time.Second), works, 0, false, modelPath, "", 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			root := useOwnFolders(t)
			if c.noWorkingFolder {
				remove(t, filepath.Join(root, "work"))
			}
			synctest.Test(t, func(t *testing.T) {
				r := save(t, c.models, c.checkpoints, c.stopAfter)
				if (r.err == nil) != (c.reason == "") || (r.err != nil && !strings.Contains(r.err.Error(), c.reason)) || r.took != c.took {
					t.Errorf("got %v after %v", r.err, r.took)
				}
				below := strings.TrimPrefix(r.path, root+"/")
				if r.data != "trees" || !strings.HasPrefix(below, c.where) || filepath.Ext(r.path) != ".ubj" {
					t.Errorf("%s has %q", r.path, r.data)
				}
			})
		})
	}
}

func TestARescueReplacesNoEarlierOne(t *testing.T) {
	root := useOwnFolders(t)
	for range 2 {
		synctest.Test(t, func(t *testing.T) { save(t, full, full, never) })
	}
	if names, _ := filepath.Glob(root + "/work/m-rescued-*.ubj"); len(names) != 2 {
		t.Errorf("the working folder has %v", names)
	}
}

func TestAStoppedJobGivesUpInTimeAndNamesEveryPlace(t *testing.T) {
	root := useOwnFolders(t)
	remove(t, root)
	synctest.Test(t, func(t *testing.T) {
		r := save(t, takes(never), takes(never), 0)
		if r.err == nil || strings.Count(r.err.Error(), ", nor as ") != 3 || r.took != 4*time.Second {
			t.Errorf("got %v after %v", r.err, r.took)
		}
	})
}

// useOwnFolders makes "work" and "temp", in the folder that it returns, the working and the temporary folder.
func useOwnFolders(t *testing.T) string {
	root := t.TempDir()
	for _, name := range []string{"work", "temp"} {
		if err := os.Mkdir(filepath.Join(root, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(root, "work"))
	t.Setenv("TMPDIR", filepath.Join(root, "temp"))
	return root
}

func remove(t *testing.T, folder string) {
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
}

// result is how a Save has ended.
type result struct {
	err  error
	took time.Duration
	// path is where the model is said to be, and data what is there.
	path, data string
}

func save(t *testing.T, models, checkpoints bucket, stopAfter time.Duration) (r result) {
	var server storagetest.Server
	ctx, cancel := context.WithTimeout(t.Context(), stopAfter)
	defer cancel()
	ctx = server.Connect(ctx, func(ctx context.Context, request storagetest.Request) error {
		answer := checkpoints
		if request.Path == modelPath {
			answer = models
		}
		if err := answer(ctx); err != nil {
			return err
		}
		return request.Serve()
	})
	start := time.Now()
	r.err = Model{Path: modelPath, Data: []byte("trees"), Checkpoints: kept, Warn: func(string) {}}.Save(ctx)
	r.took = time.Since(start)
	r.path = modelPath
	if r.err != nil {
		_, r.path, _ = strings.Cut(r.err.Error(), "so it is saved as ")
	}
	data, _ := storage.Read(server.Connect(t.Context(), storagetest.Direct), r.path)
	r.data = string(data)
	return r
}
