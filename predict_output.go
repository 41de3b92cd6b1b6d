package xgbrun

import (
	"bytes"
	"context"

	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// scoreOutput is where the results of a prediction go: to a file, to a folder, or else to the caller.
// Under a scheduler, only the first rank's driver opens it.
type scoreOutput struct {
	file   *storage.Output
	folder *parts.Folder
	stream bytes.Buffer
}

// open takes the file or the folder out, if that is set.
func (o *scoreOutput) open(ctx context.Context, out string, emit func(Event)) (err error) {
	if parts.IsFolder(out) {
		o.folder, err = parts.Open(ctx, out, emit)
	} else if out != "" {
		o.file, err = storage.Create(ctx, out)
	}
	return err
}

// beginAttempt starts the results over, except that a folder keeps its finished parts. It notes those in the task.
func (o *scoreOutput) beginAttempt(task *protocol.Predict) error {
	switch {
	case o.file != nil:
		return o.file.Rewind()
	case o.folder != nil:
		task.Folder = &o.folder.Target
		task.Finished = o.folder.Finished()
	}
	o.stream.Reset()
	return nil
}

func (o *scoreOutput) addChunk(data []byte) error {
	if o.file != nil {
		return o.file.Append(data)
	}
	_, err := o.stream.Write(data)
	return err
}

func (o *scoreOutput) addPart(part parts.Part) error {
	if o.folder == nil { // The first rank's driver learns of this part at the end.
		return nil
	}
	return o.folder.Keep(part)
}

// complete stores the results, or puts them in result.
func (o *scoreOutput) complete(ctx context.Context, done protocol.Done, result *PredictResult) (err error) {
	switch {
	case o.file != nil:
		return o.file.Commit()
	case o.folder != nil:
		for _, part := range done.Parts {
			if err := o.folder.Keep(part); err != nil {
				return err
			}
		}
		return o.folder.Commit(ctx)
	}
	result.Batches, err = frames.Regroup(&o.stream, done.Sizes)
	return err
}

// close drops what is not complete.
func (o *scoreOutput) close(ctx context.Context) {
	if o.file != nil {
		o.file.Discard()
	}
	if o.folder != nil {
		o.folder.Close(ctx)
	}
}

// checkNotAnInput refuses an output that would change the job's inputs. It leaves errors in those for the workers to find.
func checkNotAnInput(ctx context.Context, j PredictJob) error {
	if j.Out == "" {
		return nil
	}
	if parts.IsFolder(j.Out) {
		return parts.CheckApart(ctx, j.Out, j.PartitionBy, storedPaths(j.Data.Paths))
	}
	if existing, _ := storage.Find(ctx, j.Out, storage.Search{}); len(existing) == 0 {
		return nil
	}
	target := storage.For(j.Out).Resolve(j.Out)
	for _, path := range storedPaths(j.Data.Paths) {
		inputs, _ := storage.Find(ctx, path, storage.Search{Skip: storage.Hidden})
		for _, input := range inputs {
			if storage.For(input.Path).Resolve(input.Path) == target {
				return fault.File(j.Out, "", "the output would replace the input")
			}
		}
	}
	return nil
}
