package files

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// Pin lists the files in paths as Open does, but reads none. The store that it returns keeps to those files,
// whatever paths its Open and Survey are given. pin stands for the list, in a form that only Recall reads.
// It is the same on all hosts that have files of these names. count is the number of files.
func (s Store) Pin(ctx context.Context, paths []string) (pinned partition.Store, pin []byte, count int, err error) {
	matches, err := s.list(ctx, paths)
	if err != nil {
		return nil, nil, 0, err
	}
	s.pinned = &matches
	return s, encodePin(matches), len(matches), nil
}

// Recall returns a store like the one that came with a pin, in any process. It looks at no file that has appeared since.
// If one of the list is gone, the error names it and is an fs.ErrNotExist.
func (s Store) Recall(ctx context.Context, pin []byte) (partition.Store, error) {
	earlier, err := decodePin(pin)
	if err != nil {
		return nil, err
	}
	matches, err := storage.Refind(ctx, earlier, s.search())
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, unreadable(system.Path, err)
	}
	if err != nil {
		return nil, err
	}
	s.pinned = &matches
	return s, nil
}

// A pin is gzip of these fields for each file: its Path, its Base and its Named. No path has the byte that ends a field.
const (
	fieldsPerFile = 3
	endOfField    = "\x00"
)

func encodePin(matches []storage.Match) []byte {
	var fields, pin bytes.Buffer
	for _, match := range matches {
		fields.WriteString(match.Path + endOfField + match.Base + endOfField + strconv.FormatBool(match.Named) + endOfField)
	}
	packer := gzip.NewWriter(&pin)
	_, _ = fields.WriteTo(packer) // Writing to memory cannot fail.
	_ = packer.Close()
	return pin.Bytes()
}

func decodePin(pin []byte) (matches []storage.Match, err error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(pin))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}
	fields := strings.Split(string(text), endOfField)
	for file := range slices.Chunk(fields[:len(fields)-1], fieldsPerFile) {
		if len(file) < fieldsPerFile {
			return nil, io.ErrUnexpectedEOF
		}
		matches = append(matches, storage.Match{Path: file[0], Base: file[1], Named: file[2] == "true"})
	}
	return matches, nil
}
