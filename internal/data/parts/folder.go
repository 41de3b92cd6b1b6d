package parts

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
)

// closeWait is how long tidying up may take once the job is stopped.
const closeWait = 3 * time.Second

// Folder is the driver's hold on an output folder. One goroutine uses it.
type Folder struct {
	Target
	// backend changes the folder only while this job has the lock.
	backend storage.Backend
	unlock  func()

	// isNew says that this job has made the folder.
	isNew bool
	stage stage

	// finished has the parts by their numbers, and subfolders the folders that their files are in.
	finished   map[int]Part
	subfolders map[string]bool
}

// stage is how far a job has come with its folder.
type stage int

const (
	opening    stage = iota // The folder may turn out to be someone else's.
	writing                 // Workers may write.
	committing              // The marker is gone, so they may not.
	complete                // The folder has this job's _SUCCESS.
)

// Open makes or takes over a folder. It refuses one that another job is using, or that has files which
// xgbrun did not write. An earlier output stays as it is until Commit. Call Close in any case.
func Open(ctx context.Context, out string, emit func(job.Event)) (*Folder, error) {
	absolute, err := storage.Abs(out)
	if err != nil {
		return nil, err
	}
	f := &Folder{
		Target:   Target{Folder: strings.TrimRight(absolute, "/") + "/", Run: strings.ToLower(rand.Text())},
		finished: map[int]Part{}, subfolders: map[string]bool{},
	}
	if err := f.lock(ctx, emit); err != nil {
		return nil, err
	}
	if err := f.takeOver(ctx); err != nil {
		f.Close(ctx)
		return nil, err
	}
	return f, nil
}

func (f *Folder) lock(ctx context.Context, emit func(job.Event)) error {
	if f.onDisk() {
		_, err := storage.Await(ctx, func() (fs.FileInfo, error) { return os.Stat(f.Folder) })
		f.isNew = errors.Is(err, fs.ErrNotExist)
	}
	if _, err := storage.Await(ctx, func() (any, error) { return nil, f.checkInside(workFolder) }); err != nil {
		return err
	}
	backend := storage.For(f.Folder)
	err := backend.MakeFolder(ctx, f.Folder+workFolder)
	if err == nil {
		f.backend, f.unlock, err = backend.Lock(ctx, f.Folder+workFolder, emit)
	}
	if errors.Is(err, storage.ErrLocked) {
		return fault.File(f.Folder, "", "another job is writing to this folder")
	}
	if err != nil && f.onDisk() {
		return fault.File(f.Folder, "", "cannot write into this folder: %v", storage.Reason(err))
	}
	return err
}

// takeOver sets the marker, sees what the folder holds, and removes what a job that was killed has left.
func (f *Folder) takeOver(ctx context.Context) error {
	if err := f.backend.MakeFolder(ctx, f.Folder+path.Dir(f.marker())); err != nil {
		return fault.File(f.Folder, "", "cannot write into this folder: %v", storage.Reason(err))
	}
	if err := f.backend.Write(ctx, f.Folder+f.marker(), []byte("xgbrun predict is writing to this folder.\n")); err != nil {
		return err
	}
	found, err := f.survey(ctx)
	if err != nil {
		return err
	}
	if len(found.foreign) > 0 {
		return fault.File(f.Folder, "", "the folder holds %s, which xgbrun predict did not write; "+
			"give --out a new or empty folder, or one with only earlier predictions", found.foreign[0])
	}
	f.Staged = found.hasSuccess || len(found.parts) > 0
	f.stage = writing
	return f.removeAll(ctx, without(found.temporary, []string{f.marker()}))
}

// Keep notes that a part is written. It may be told so twice.
func (f *Folder) Keep(part Part) error {
	f.finished[part.Number] = part
	for _, file := range part.Files {
		f.subfolders[path.Dir(file)] = true
	}
	return checkValueCount(len(f.subfolders))
}

// Finished returns the parts that are written, in their order.
func (f *Folder) Finished() []Part {
	return slices.SortedFunc(maps.Values(f.finished), func(a, b Part) int { return a.Number - b.Number })
}

// Commit makes the finished parts the folder's only ones, and then writes _SUCCESS.
// If it is cut short, the folder has some old parts or some new ones, but never both.
func (f *Folder) Commit(ctx context.Context) error {
	if err := f.stopWorkers(ctx); err != nil {
		return err
	}
	found, err := f.survey(ctx)
	if err != nil {
		return err
	}
	var files, written []string
	for _, part := range f.Finished() {
		for _, file := range part.Files {
			files = append(files, file)
			written = append(written, f.writtenAs(file))
		}
	}
	if missing := without(written, slices.Concat(found.parts, found.temporary)); len(missing) > 0 {
		return fault.Failed("%s was written by a worker, but the driver does not find it, so the output is incomplete; "+
			"all hosts must share the folder, and nothing else may change it", f.Folder+missing[0])
	}
	if _, err := storage.Await(ctx, func() (any, error) { return nil, f.checkSubfolders() }); err != nil {
		return err
	}

	if found.hasSuccess {
		if err := f.removeAll(ctx, []string{successName}); err != nil {
			return err
		}
	}
	if err := f.removeAll(ctx, without(slices.Concat(found.temporary, found.parts), written)); err != nil {
		return err
	}
	if f.Staged {
		if err := f.moveIntoPlace(ctx, files); err != nil {
			return err
		}
	}
	f.removeEmptyFolders(ctx, isKeyFolder)
	if err := f.backend.Write(ctx, f.Folder+successName, nil); err != nil {
		return err
	}
	f.stage = complete
	return nil
}

// stopWorkers removes the marker. If that is gone already, another job has taken the folder, where there are no locks.
func (f *Folder) stopWorkers(ctx context.Context) error {
	if err := f.checkRunning(ctx); err != nil {
		return err
	}
	f.stage = committing
	return f.backend.Remove(ctx, f.Folder+f.marker())
}

func (f *Folder) checkSubfolders() error {
	for subfolder := range f.subfolders {
		if err := f.checkInside(subfolder); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the folder. Without a Commit, it first removes what this job has written, as far as it can.
// It works for a moment even if ctx has ended.
func (f *Folder) Close(ctx context.Context) {
	tidying, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closeWait, cancel) })()

	if f.stage != complete {
		f.discard(tidying)
	}
	f.removeEmptyFolders(tidying, isWorkFolder)
	if f.isNew && f.stage != complete {
		_ = f.backend.Remove(tidying, f.Folder) // It stays if it is not empty.
	}
	f.unlock()
}

// discard ignores errors: the job has failed for another reason, and the next one removes what is left.
func (f *Folder) discard(ctx context.Context) {
	if f.stage == opening {
		_ = f.backend.Remove(ctx, f.Folder+f.marker())
		return
	}
	if f.stage == writing && f.stopWorkers(ctx) != nil {
		return
	}
	found, _ := f.survey(ctx)
	_ = f.removeAll(ctx, found.temporary)
	if !f.Staged && !found.hasSuccess { // All parts are this job's.
		_ = f.removeAll(ctx, found.parts)
	}
	f.removeEmptyFolders(ctx, isKeyFolder)
}
