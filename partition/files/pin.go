package files

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// Pin lists the files in paths as Open does, but reads none. The store that it returns keeps to those files, and to
// those versions of tables, whatever paths its Open and Survey are given. pin stands for the list, in a form that only
// Recall reads. It is the same on all hosts that have files of these names. count is the number of files.
func (s Store) Pin(ctx context.Context, paths []string) (pinned partition.Store, pin []byte, count int, err error) {
	l, err := s.list(ctx, paths)
	if err != nil {
		return nil, nil, 0, err
	}
	s.pinned = &l
	return s, encodePin(l.entries()), len(l.files), nil
}

// Recall returns a store like the one that came with a pin, in any process. It looks at no file that has appeared since.
// If a plain file of the list is gone, the error names it and is an fs.ErrNotExist.
func (s Store) Recall(ctx context.Context, pin []byte) (partition.Store, error) {
	entries, err := decodePin(pin)
	if err != nil {
		return nil, err
	}
	var l listing
	for _, e := range entries {
		at := slices.IndexFunc(tableFormats, func(format *tableFormat) bool { return format.id == e.kind })
		switch {
		case at >= 0:
			if err := s.addTable(ctx, &l, e.path, tableFormats[at], e.detail); err != nil {
				return nil, err
			}
		case e.kind == pathOfFiles:
			l.addFiles(e.path, nil)
		default:
			match := storage.Match{Path: e.path, Base: e.detail, Named: e.kind == namedFile}
			l.files = append(l.files, listedFile{match: match, source: len(l.sources) - 1})
		}
	}
	// A file that the filter rules out may be gone, as those of old days often are.
	wanted, _ := s.pruneByKeys(l.files)
	if err := s.refind(ctx, wanted); err != nil {
		return nil, err
	}
	s.pinned = &l
	return s, nil
}

// refind completes the files that only a pin has told of.
func (s Store) refind(ctx context.Context, files []*listedFile) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f *listedFile) bool { return f.match.File != nil })
	earlier := make([]storage.Match, len(files))
	for i, f := range files {
		earlier[i] = f.match
	}
	matches, err := storage.Refind(ctx, earlier, s.search())
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return unreadable(system.Path, err)
	}
	for i, match := range matches {
		files[i].match = match
	}
	return err
}

// pinEntry is a path of a set, or one of the files that follow such a path.
type pinEntry struct {
	// kind is the id of a table's format, and detail then its version. Otherwise it is one of the constants.
	kind, path, detail string
}

const (
	pathOfFiles = "files"
	// For these, detail is the Base of the storage.Match.
	namedFile = "named"
	foundFile = "found"
)

// entries leaves out the files of tables, since those follow from their versions.
func (l listing) entries() (entries []pinEntry) {
	files := l.files
	for i, source := range l.sources {
		if source.Format != "" {
			entries = append(entries, pinEntry{source.Format, source.Path, source.Version})
		} else {
			entries = append(entries, pinEntry{pathOfFiles, source.Path, ""})
		}
		for ; len(files) > 0 && files[0].source == i; files = files[1:] {
			match := files[0].match
			switch {
			case source.Format != "":
			case match.Named:
				entries = append(entries, pinEntry{namedFile, match.Path, match.Base})
			default:
				entries = append(entries, pinEntry{foundFile, match.Path, match.Base})
			}
		}
	}
	return entries
}

// A pin is gzip of the fields of each entry. No path has the byte that ends a field.
const (
	fieldsPerEntry = 3
	endOfField     = "\x00"
)

func encodePin(entries []pinEntry) []byte {
	var fields, pin bytes.Buffer
	for _, e := range entries {
		fields.WriteString(e.kind + endOfField + e.path + endOfField + e.detail + endOfField)
	}
	packer := gzip.NewWriter(&pin)
	_, _ = fields.WriteTo(packer) // Writing to memory cannot fail.
	_ = packer.Close()
	return pin.Bytes()
}

func decodePin(pin []byte) (entries []pinEntry, err error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(pin))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}
	fields := strings.Split(string(text), endOfField)
	for e := range slices.Chunk(fields[:len(fields)-1], fieldsPerEntry) {
		if len(e) < fieldsPerEntry {
			return nil, io.ErrUnexpectedEOF
		}
		entries = append(entries, pinEntry{e[0], e[1], e[2]})
	}
	return entries, nil
}
