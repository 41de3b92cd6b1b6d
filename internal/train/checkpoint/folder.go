package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// Only files with these names are ever read or removed.
var (
	finishedFile = regexp.MustCompile(`^round-\d+\.checkpoint$`)
	// ownFile also matches the hidden file that a write leaves if it does not finish.
	ownFile = regexp.MustCompile(`^(round-\d+\.checkpoint|\.round-\d+\.checkpoint\d+)$`)
)

// Folder holds the last two checkpoints of one job.
type Folder struct {
	// ctx is the job's. When it ends, so do requests to a remote store.
	ctx     context.Context
	backend storage.Backend
	path    string
	unlock  func()
	// last names the newest file that is known to be sound.
	last string
}

// Open creates the folder if need be. Where the storage has locks, it keeps other jobs out of the folder until Close.
func Open(ctx context.Context, path string) (*Folder, error) {
	backend := storage.For(path)
	if err := backend.MakeFolder(path); err != nil {
		return nil, fault.File(path, "", "cannot make the checkpoint folder: %v", storage.Reason(err))
	}
	if err := storage.Check(ctx, backend.Join(path, "round-0.checkpoint")); err != nil {
		return nil, err
	}
	unlock, err := backend.Lock(path)
	if errors.Is(err, storage.ErrLocked) {
		return nil, fault.File(path, "", "another job is using this checkpoint folder")
	}
	if err != nil {
		return nil, err
	}
	return &Folder{ctx: ctx, backend: backend, path: path, unlock: unlock}, nil
}

// file returns the path of a name in the folder. It keeps the folder's path as the user wrote it.
func (f *Folder) file(name string) string { return strings.TrimSuffix(f.path, "/") + "/" + name }

// Close releases the folder.
func (f *Folder) Close() { f.unlock() }

// Latest returns the newest sound checkpoint, or nil. It warns of each newer one that is damaged.
func (f *Folder) Latest(warn func(string)) (*Checkpoint, error) {
	names, err := f.list(finishedFile)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(names) {
		path := f.file(name)
		data, err := f.backend.Read(f.ctx, path)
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

// ErrNotPruned is the error of a Save that has stored its checkpoint, but could not remove older ones.
var ErrNotPruned = errors.New("older checkpoints stay in the folder")

// Save writes a checkpoint durably, and then removes all but it and the one before.
func (f *Folder) Save(c *Checkpoint) error {
	data, err := c.Encode()
	if err != nil {
		return err
	}
	name := fmt.Sprintf("round-%06d.checkpoint", c.Round())
	if err := f.backend.Write(f.ctx, f.file(name), data); err != nil {
		return err
	}
	if name == f.last { // A file was only replaced, so the one before it must stay.
		return nil
	}
	names, err := f.list(ownFile)
	for _, old := range names {
		if old != name && old != f.last {
			err = errors.Join(err, f.backend.Remove(f.ctx, f.file(old)))
		}
	}
	f.last = name
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotPruned, err)
	}
	return nil
}

func (f *Folder) list(pattern *regexp.Regexp) ([]string, error) {
	names, err := f.backend.List(f.ctx, f.path)
	names = slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) })
	slices.SortFunc(names, sorting.CompareNatural)
	return names, err
}
