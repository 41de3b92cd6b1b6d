package parts

import (
	"bufio"
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// draft is a file of a part that is being written. It appears only through commit.
type draft struct {
	ctx    context.Context
	target Target
	path   string

	// Rows pass through these three in turn.
	encoder partition.Writer
	buffer  *bufio.Writer
	output  *storage.Output
	// outputErr is the first error of output. It goes around the encoder, which might panic on it.
	outputErr error
}

// newDraft starts a file, given its path below the folder. Call discard in any case.
func newDraft(ctx context.Context, target Target, file string, store partition.Store, schema *arrow.Schema) (_ *draft, err error) {
	d := &draft{ctx: ctx, target: target, path: target.Folder + target.writtenAs(file)}
	err = target.watch(ctx, d.path, func() (err error) {
		if err := target.checkInside(target.writtenAs(file)); err != nil {
			return err
		}
		folder := strings.TrimSuffix(d.path, path.Base(d.path))
		if err := storage.For(folder).MakeFolder(ctx, folder); err != nil {
			return fault.File(folder, "", "cannot make the folder: %v", storage.Reason(err))
		}
		d.output, err = storage.Create(ctx, d.path)
		return err
	})
	if err != nil {
		return nil, err
	}
	d.buffer = bufio.NewWriterSize(appender(d.append), 64<<10)
	if d.encoder, err = store.NewWriter(d.buffer, file, schema); err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

func (d *draft) append(data []byte) error {
	if d.outputErr == nil {
		d.outputErr = d.target.watch(d.ctx, d.path, func() error { return d.output.Append(data) })
	}
	return nil
}

func (d *draft) write(batch arrow.RecordBatch) error {
	err := d.encoder.Write(batch)
	return cmp.Or(d.outputErr, err)
}

// commit makes the file appear, unless the job is over. When it ends, the driver removes the marker and then all drafts.
// So on a disk, a worker that was frozen and wakes up finds one or the other gone.
func (d *draft) commit() error {
	if err := d.encoder.Close(); err != nil {
		return err
	}
	if err := d.buffer.Flush(); err != nil {
		return err
	}
	if d.outputErr != nil {
		return d.outputErr
	}
	return d.target.watch(d.ctx, d.path, func() error {
		if err := d.target.checkRunning(d.ctx); err != nil {
			return err
		}
		return d.output.Commit()
	})
}

func (d *draft) discard() { d.output.Discard() }

// appender makes an io.Writer of a function such as storage.Output's Append.
type appender func([]byte) error

func (add appender) Write(data []byte) (int, error) {
	if err := add(data); err != nil {
		return 0, err
	}
	return len(data), nil
}
