package parts

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/xgbrun/xgbrun/internal/storage"
)

// filesAtOnce is how many files a process writes, moves or removes at a time. In a bucket, each takes some round trips.
const filesAtOnce = 8

// contents is the files in a folder, by their paths below it. It leaves out the lock, and names such as .DS_Store.
type contents struct {
	parts []string
	// temporary has drafts, markers and staged files, of any run.
	temporary  []string
	foreign    []string
	hasSuccess bool
}

// survey lists the folder.
func (f *Folder) survey(ctx context.Context) (contents, error) {
	// Finding files on a disk cannot be interrupted.
	found, err := storage.Await(ctx, func() (contents, error) {
		matches, err := f.findFiles(ctx)
		return f.classify(matches), err
	})
	if err != nil {
		return contents{}, storage.Unreadable(f.Folder, "the output folder", err)
	}
	return found, nil
}

func (f *Folder) findFiles(ctx context.Context) (matches []storage.Match, err error) {
	search := storage.Search{Skip: func(name string) bool { return strings.HasPrefix(name, ".") && !draftName.MatchString(name) }}
	for range 3 { // A worker that is still ending may remove a draft in the middle of the search.
		matches, err = storage.Find(ctx, f.Folder, search)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return matches, err
}

func (f *Folder) classify(matches []storage.Match) (found contents) {
	for _, match := range matches {
		file := strings.TrimPrefix(match.Path, strings.TrimSuffix(match.Base, "/")+"/")
		switch {
		case f.checkInside(file) != nil:
			found.foreign = append(found.foreign, file)
		case path.Dir(file) == workFolder: // That is the lock.
		case isWorkFolder(path.Dir(file)), draftName.MatchString(path.Base(file)):
			found.temporary = append(found.temporary, file)
		case partPath.MatchString(file):
			found.parts = append(found.parts, file)
		case file == successName && match.Size == 0:
			found.hasSuccess = true
		default:
			found.foreign = append(found.foreign, file)
		}
	}
	return found
}

// isWorkFolder and isKeyFolder tell the two kinds of folder that jobs make, by their paths below the output.
func isWorkFolder(folder string) bool { return strings.HasPrefix(folder+"/", workFolder+"/") }

func isKeyFolder(folder string) bool { return partPath.MatchString(folder + "/" + fileName(0)) }

// without returns the files that are not among some others.
func without(files, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, found := slices.BinarySearch(others, file)
		return found
	})
}

// forEach calls do for several files at a time, until one fails.
func forEach(files []string, do func(file string) error) error {
	calls, ctx := errgroup.WithContext(context.Background())
	calls.SetLimit(filesAtOnce)
	for _, file := range files {
		if ctx.Err() != nil {
			break
		}
		calls.Go(func() error { return do(file) })
	}
	return calls.Wait()
}

func (f *Folder) removeAll(ctx context.Context, files []string) error {
	return forEach(files, func(file string) error {
		if err := f.backend.Remove(ctx, f.Folder+file); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// removeEmptyFolders removes those of one kind. A bucket has none, and one that stays does no harm.
func (f *Folder) removeEmptyFolders(ctx context.Context, isOfKind func(folder string) bool) {
	if !f.onDisk() {
		return
	}
	_, _ = storage.Await(ctx, func() (any, error) {
		var folders []string
		err := fs.WalkDir(os.DirFS(f.Folder), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() || name == "." {
				return nil
			}
			if !isOfKind(name) {
				return fs.SkipDir
			}
			folders = append(folders, name)
			return nil
		})
		for _, folder := range slices.Backward(folders) {
			_ = os.Remove(f.Folder + folder)
		}
		return nil, err
	})
}

// moveIntoPlace gives staged files their names. A bucket cannot rename, so there the driver copies them.
func (f *Folder) moveIntoPlace(ctx context.Context, files []string) error {
	if f.onDisk() {
		_, err := storage.Await(ctx, func() (any, error) { return nil, f.renameAll(files) })
		return err
	}
	return forEach(files, func(file string) error {
		if err := f.copyFile(ctx, f.Folder+f.writtenAs(file), f.Folder+file); err != nil {
			return err
		}
		return f.backend.Remove(ctx, f.Folder+f.writtenAs(file))
	})
}

func (f *Folder) renameAll(files []string) error {
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(f.Folder+file), 0o777); err != nil {
			return err
		}
		if err := os.Rename(f.Folder+f.writtenAs(file), f.Folder+file); err != nil {
			return err
		}
	}
	for subfolder := range f.subfolders { // The new names must last before _SUCCESS does.
		if handle, err := os.Open(f.Folder + subfolder); err == nil {
			_ = handle.Sync() // Not every file system can sync a folder.
			_ = handle.Close()
		}
	}
	return nil
}

func (f *Folder) copyFile(ctx context.Context, from, to string) error {
	matches, err := storage.Find(ctx, from, storage.Search{})
	if err != nil {
		return storage.Unreadable(from, "the new part", err)
	}
	source, err := matches[0].Open(ctx)
	if err != nil {
		return err
	}
	defer source.Close()
	output, err := f.backend.Create(ctx, to)
	if err != nil {
		return err
	}
	defer output.Discard()
	buffer := make([]byte, min(matches[0].Size+1, 8<<20))
	if _, err := io.CopyBuffer(appender(output.Append), io.NewSectionReader(source, 0, matches[0].Size), buffer); err != nil {
		return err
	}
	return output.Commit()
}
