package storage

import (
	"context"

	"github.com/xgbrun/xgbrun/internal/storage/stall"
)

// diskPiece is the most that one watched call reads from a disk, where progress shows only when a call returns.
const diskPiece = 4 << 20

// watchedFile is a File whose opens and reads raise the context's stall.Alarm if they make no progress.
type watchedFile struct {
	File
	path string
}

func watchAll(matches []Match) {
	for i, match := range matches {
		matches[i].File = watchedFile{File: match.File, path: match.Path}
	}
}

func (f watchedFile) Open(ctx context.Context) (Reader, error) { return f.watch(ctx, f.File.Open) }

func (f watchedFile) OpenMetadata(ctx context.Context) (Reader, error) {
	return f.watch(ctx, f.File.OpenMetadata)
}

func (f watchedFile) watch(ctx context.Context, open func(context.Context) (Reader, error)) (Reader, error) {
	ctx, watch := stall.Start(ctx, "reading", f.path)
	if watch == nil {
		return open(ctx)
	}
	watch.Enter()
	reader, err := open(ctx)
	watch.Leave(err)
	if err != nil {
		watch.Stop()
		return Reader{}, err
	}
	watched := watchedSource{source: reader.source, watch: watch, inPieces: !f.CostlyReads()}
	return newReader(watched, reader.Size(), reader.Version), nil
}

// watchedSource tells a watch of each call.
type watchedSource struct {
	source
	watch *stall.Watch
	// inPieces is not set for a bucket, whose client reports the bytes as they arrive.
	inPieces bool
}

func (s watchedSource) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		piece := p[n:]
		if s.inPieces {
			piece = piece[:min(len(piece), diskPiece)]
		}
		var read int
		s.watch.Enter()
		read, err = s.source.ReadAt(piece, offset+int64(n))
		s.watch.Leave(err)
		n += read
	}
	return n, err
}

func (s watchedSource) prefetch(ranges []Range) error {
	s.watch.Enter()
	err := s.source.prefetch(ranges)
	s.watch.Leave(err)
	return err
}

func (s watchedSource) Close() error {
	defer s.watch.Stop()
	s.watch.Enter()
	return s.source.Close()
}

// Resolve is Backend.Resolve for the job's data. It is watched, since following links takes the file's server.
func Resolve(ctx context.Context, path string) string {
	_, watch := stall.Start(ctx, "finding", path)
	defer watch.Stop()
	watch.Enter()
	return For(path).Resolve(path)
}
