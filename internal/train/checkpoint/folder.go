package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/sorting"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
)

const (
	checkpointName = `round-\d+\.checkpoint`
	partName       = `trees-[0-9a-f]{16}\.part`
	anyName        = `(` + checkpointName + `|` + partName + `)`
)

// Only files with these names are ever read or removed.
var (
	finishedFile = regexp.MustCompile(`^` + checkpointName + `$`)
	partFile     = regexp.MustCompile(`^` + partName + `$`)
	// ownFile also matches the hidden file that a write leaves if it does not finish.
	ownFile = regexp.MustCompile(`^(` + anyName + `|\.` + anyName + `\d+)$`)
)

// Folder holds the last two checkpoints of one job, and their parts. One goroutine uses it at a time.
type Folder struct {
	backend storage.Backend
	path    string
	unlock  func()
	// last names the newest file that is known to be sound.
	last string
	// parts has those that are stored so far. They hold the first trees of every later checkpoint.
	parts []part
	// partSize is PartSize, except in tests.
	partSize int
}

// Open creates the folder if need be. Where the storage has locks, it keeps other jobs out of the folder until Close.
func Open(ctx context.Context, path string, emit func(job.Event)) (*Folder, error) {
	backend := storage.For(path)
	if err := backend.MakeFolder(ctx, path); err != nil {
		return nil, fault.File(path, "", "cannot make the checkpoint folder: %v", storage.Reason(err))
	}
	if err := storage.Check(ctx, backend.Join(path, "round-0.checkpoint")); err != nil {
		return nil, err
	}
	backend, unlock, err := backend.Lock(ctx, path, emit)
	if errors.Is(err, storage.ErrLocked) {
		return nil, fault.File(path, "", "another job is using this checkpoint folder")
	}
	if err != nil {
		return nil, err
	}
	return &Folder{backend: backend, path: path, unlock: unlock, partSize: PartSize}, nil
}

// file returns the path of a name in the folder. It keeps the folder's path as the user wrote it.
func (f *Folder) file(name string) string { return strings.TrimSuffix(f.path, "/") + "/" + name }

// Close releases the folder.
func (f *Folder) Close() { f.unlock() }

// Latest returns the newest sound checkpoint, or nil. It warns of each newer one that is damaged.
func (f *Folder) Latest(ctx context.Context, warn func(string)) (*Checkpoint, error) {
	names, err := f.list(ctx, finishedFile)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(names) {
		path := f.file(name)
		data, err := f.backend.Read(ctx, path)
		if err != nil {
			return nil, err
		}
		c, elsewhere, damage := decode(data)
		if errors.Is(damage, ErrNewer) {
			return nil, fault.File(path, "", "%v", damage)
		}
		if damage == nil {
			c.Model, damage = f.insertParts(ctx, c.Model, elsewhere)
			if damage != nil && !errors.Is(damage, errBadPart) {
				return nil, damage
			}
		}
		if damage == nil {
			f.last, f.parts = name, elsewhere.Files
			return c, nil
		}
		warn(fmt.Sprintf("passing over the checkpoint %s: %v", path, damage))
	}
	return nil, nil
}

var errBadPart = errors.New("a file with some of its trees is missing or damaged")

// insertParts returns the whole of a model.
func (f *Folder) insertParts(ctx context.Context, rest []byte, elsewhere parts) ([]byte, error) {
	if len(elsewhere.Files) == 0 {
		return rest, nil
	}
	model := make([]byte, 0, len(rest)+totalSize(elsewhere.Files))
	model = append(model, rest[:elsewhere.Offset]...)
	for _, p := range elsewhere.Files {
		data, err := f.backend.Read(ctx, f.file(p.name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if partOf(data) != p {
			return nil, fmt.Errorf("%w: %s", errBadPart, p.name())
		}
		model = append(model, data...)
	}
	return append(model, rest[elsewhere.Offset:]...), nil
}

// ErrNotPruned is the error of a Save that has stored its checkpoint, but could not remove older ones.
var ErrNotPruned = errors.New("older checkpoints stay in the folder")

// Save writes a checkpoint durably, and then removes all but it and the one before.
func (f *Folder) Save(ctx context.Context, s Snapshot) error {
	if err := f.saveParts(ctx, s.Model); err != nil {
		return err
	}
	data, err := s.encode(f.parts)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("round-%06d.checkpoint", s.Rounds())
	if err := f.backend.Write(ctx, f.file(name), data); err != nil {
		return err
	}
	if name == f.last { // A file was only replaced, so the one before it must stay.
		return nil
	}
	needed := []string{name, f.last}
	for _, p := range f.parts {
		needed = append(needed, p.name())
	}
	f.last = name
	return f.prune(ctx, needed)
}

// saveParts stores the trees that no part has yet, as far as they fill one.
func (f *Folder) saveParts(ctx context.Context, model forest.Model) error {
	for from := totalSize(f.parts); from+f.partSize <= model.TreeBytes(); from += f.partSize {
		data := slices.Concat(cut(model.Layout().Trees, from, from+f.partSize)...)
		p := partOf(data)
		if err := f.backend.Write(ctx, f.file(p.name()), data); err != nil {
			return err
		}
		f.parts = append(f.parts, p)
	}
	return nil
}

// Diverge tells the folder that the job goes on from a checkpoint other than its Latest, whose trees may differ.
func (f *Folder) Diverge() { f.parts = nil }

// prune removes all of the job's files but the needed ones.
func (f *Folder) prune(ctx context.Context, needed []string) error {
	names, err := f.list(ctx, ownFile)
	for _, old := range names {
		if !slices.Contains(needed, old) {
			err = errors.Join(err, f.backend.Remove(ctx, f.file(old)))
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotPruned, err)
	}
	return nil
}

func (f *Folder) list(ctx context.Context, pattern *regexp.Regexp) ([]string, error) {
	names, err := f.backend.List(ctx, f.path)
	names = slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) })
	slices.SortFunc(names, sorting.CompareNatural)
	return names, err
}
