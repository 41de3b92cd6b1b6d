package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/storage/bucket"
	"github.com/xgbrun/xgbrun/internal/storage/output"
)

// Only files with these names are ever read or removed. The second form is a write that did not finish.
var (
	finished = regexp.MustCompile(`^round-\d+\.checkpoint$`)
	ours     = regexp.MustCompile(`^(round-\d+\.checkpoint|\.round-\d+\.checkpoint\d+)$`)
)

// Folder holds the last two checkpoints of one job.
type Folder struct {
	// ctx is the job's. It ends only requests to a bucket.
	ctx  context.Context
	path string
	lock *os.File
	// last names the newest file that is known to be sound.
	last string
}

// Open creates the folder if need be, and keeps other jobs out of it until Close. A bucket has no locks.
func Open(ctx context.Context, path string) (*Folder, error) {
	if bucket.Has(path) {
		f := &Folder{ctx: ctx, path: path}
		return f, output.Check(ctx, f.file("round-0.checkpoint"))
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, fault.File(path, "", "cannot make the checkpoint folder: %v", errors.Unwrap(err))
	}
	if err := output.Check(ctx, filepath.Join(path, "round-0.checkpoint")); err != nil {
		return nil, err
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// Some network file systems have no locks, which is no reason to refuse them.
	if errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, errors.Join(fault.File(path, "", "another job is using this checkpoint folder"), lock.Close())
	}
	return &Folder{ctx: ctx, path: path, lock: lock}, nil
}

func (f *Folder) file(name string) string { return strings.TrimSuffix(f.path, "/") + "/" + name }

// Close releases the folder.
func (f *Folder) Close() { _ = f.lock.Close() }

// Latest returns the newest sound checkpoint, or nil. It reports each that it passes over.
func (f *Folder) Latest(warn func(string)) (*Checkpoint, error) {
	names, err := f.list(finished)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(names) {
		path := f.file(name)
		data, err := output.Read(f.ctx, path)
		if err != nil {
			return nil, err
		}
		c, err := Decode(data)
		switch {
		case err == nil:
			f.last = name
			return c, nil
		case errors.Is(err, ErrNewer):
			return nil, fault.File(path, "", "%v", err)
		}
		warn(fmt.Sprintf("passing over the checkpoint %s: %v", path, err))
	}
	return nil, nil
}

// Save writes a checkpoint durably, and then removes all but it and the one before.
func (f *Folder) Save(c *Checkpoint) error {
	data, err := c.Encode()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("round-%06d.checkpoint", c.Round())
	if err := output.Write(f.ctx, f.file(name), data); err != nil {
		return err
	}
	if name == f.last { // The one before is still the one before.
		return nil
	}
	names, err := f.list(ours)
	for _, old := range names {
		if old != name && old != f.last {
			err = errors.Join(err, output.Remove(f.ctx, f.file(old)))
		}
	}
	f.last = name
	return err
}

func (f *Folder) list(pattern *regexp.Regexp) ([]string, error) {
	names, err := output.List(f.ctx, f.path)
	names = slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) })
	slices.SortFunc(names, sorting.CompareNatural)
	return names, err
}
