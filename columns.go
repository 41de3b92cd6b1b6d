package xgbrun

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// expandNameFiles replaces each @FILE among a job's Features and Drop by the lines of that file.
// An entry whose file does not exist stays as it is, since a column may be named "@type".
func expandNameFiles(ctx context.Context, j Job) (Job, error) {
	features, featuresErr := expandEntries(ctx, "--features", j.Features)
	drop, dropErr := expandEntries(ctx, "--drop", j.Drop)
	if err := fault.All(featuresErr, dropErr); err != nil {
		return j, err
	}
	j.Features, j.Drop = features, drop
	return j, nil
}

func expandEntries(ctx context.Context, flag string, entries []string) (expanded []string, err error) {
	for _, entry := range entries {
		path, mayBeFile := strings.CutPrefix(entry, "@")
		if !mayBeFile || path == "" {
			expanded = append(expanded, entry)
			continue
		}
		data, err := storage.Read(ctx, path)
		if isNoFile(err) {
			expanded = append(expanded, entry)
			continue
		}
		if err != nil {
			return nil, storage.Unreadable(path, "the names for "+flag, err)
		}
		names, isText := linesOf(data)
		if !isText {
			return nil, fault.File(path, "", "the file for %s is not plain text; save it as UTF-8, with one name in each line", flag)
		}
		if len(names) == 0 {
			return nil, fault.File(path, "", "the file for %s has no names; write one name or glob in each line", flag)
		}
		expanded = append(expanded, names...)
	}
	return expanded, nil
}

// isNoFile reports whether reading failed because the path does not lead to a file.
func isNoFile(err error) bool {
	return errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// linesOf returns the lines that are not blank, without the spaces around them. A byte order mark may announce UTF-16.
func linesOf(data []byte) (lines []string, isText bool) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, false
	}
	for line := range strings.FieldsFuncSeq(string(data), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if name := strings.TrimSpace(line); name != "" {
			lines = append(lines, name)
		}
	}
	return lines, true
}
