package parts

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// Target tells workers where one run of a job puts its files.
type Target struct {
	// Folder is an absolute path or a URL, and ends in a slash.
	Folder string
	// Run is random.
	Run string
	// Staged says that the folder holds an earlier output, so new files wait out of sight until all are written.
	Staged bool
}

// onDisk reports whether the folder is not in a bucket.
func (t Target) onDisk() bool { return filepath.IsAbs(t.Folder) }

// marker is the file, below the folder, that shows a worker that it sees the driver's folder, and that the job still runs.
func (t Target) marker() string { return workFolder + "/" + t.Run + "/" + markerName }

// writtenAs returns where, below the folder, workers put a file.
func (t Target) writtenAs(file string) string {
	if t.Staged {
		return workFolder + "/" + t.Run + "/" + file + stagedSuffix
	}
	return file
}

// checkInside refuses a path below the folder that a symbolic link leads out of it.
func (t Target) checkInside(file string) error {
	if !storage.For(t.Folder).Contains(t.Folder, t.Folder+file) {
		return fault.File(t.Folder+file, "", "a link leads from here out of the output folder; remove the link, or choose another --out")
	}
	return nil
}

// Check reports whether this process may write to the folder, and sees the same one as the driver.
// allowed has the folders that its agent lets it write to.
func (t Target) Check(ctx context.Context, allowed storage.Search) error {
	return t.watch(ctx, t.Folder, func() error {
		if !allowed.Permits(t.Folder) {
			return fault.File(t.Folder, "", "it lies outside the agent's output roots %q; "+
				"see xgbrun worker --output-root, or give --out a file, which the driver writes", allowed.Roots)
		}
		if err := t.checkInside(t.marker()); err != nil {
			return err
		}
		_, err := storage.Read(ctx, t.Folder+t.marker())
		if errors.Is(err, fs.ErrNotExist) {
			return fault.File(t.Folder, "", "the workers and the driver do not all see the same folder here; "+
				"give --out a folder that they share, a bucket, or a file, which the driver writes")
		}
		if err != nil {
			return storage.Unreadable(t.Folder, "the output folder", err)
		}
		return nil
	})
}

// watch runs a step on a disk, where nothing else would notice a dead file server. Buckets have their own timeouts.
func (t Target) watch(ctx context.Context, path string, step func() error) error {
	if !t.onDisk() {
		return step()
	}
	return stall.During(ctx, "writing", path, func(context.Context) error { return step() })
}

// checkRunning fails once the marker is gone.
func (t Target) checkRunning(ctx context.Context) error {
	_, err := storage.Read(ctx, t.Folder+t.marker())
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Failed("%s no longer belongs to this job: it was emptied, or another job has taken it", t.Folder)
	}
	return err
}
