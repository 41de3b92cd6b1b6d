package worker

import (
	"bufio"
	"context"
	"io"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
)

// failureWait is how long a failure in scoring waits for its worker's turn to deliver, before it is reported out of turn.
// Workers deliver in the order of their rows, so in turn the user hears of the first bad row, and not of the first one found.
const failureWait = time.Second

// delivery is a prediction that runs in the background, while the coordinator fetches its results.
type delivery struct {
	*prediction
	// replies passes the next one to deliver. It is unbuffered, so scoring goes at the pace of the output.
	replies chan protocol.DeliverReply
	// failure passes an error to deliver, in place of the next reply.
	failure chan error
}

// score starts to score a share.
func (w *worker) score(request protocol.ScoreRequest) (none protocol.Nothing, err error) {
	s := &delivery{replies: make(chan protocol.DeliverReply), failure: make(chan error)}
	if s.prediction, err = w.newPrediction(request); err != nil {
		return none, err
	}
	w.scoring = s
	go func() {
		err := s.run(w.scratchDir())
		s.model.Close()
		if err == nil {
			return
		}
		select {
		case s.failure <- err:
		case <-time.After(failureWait):
			w.session.Fail(err)
		}
	}()
	return none, nil
}

// deliver waits for the next piece of the scores.
func (w *worker) deliver(protocol.DeliverRequest) (protocol.DeliverReply, error) {
	select {
	case reply := <-w.scoring.replies:
		return reply, nil
	case err := <-w.scoring.failure:
		return protocol.DeliverReply{}, err
	case <-w.scoring.ctx.Done():
		return protocol.DeliverReply{}, context.Cause(w.scoring.ctx)
	}
}

// run scores the whole share. Unless it is this worker's turn to deliver, the results wait on disk.
func (s *delivery) run(scratchDir string) error {
	out := bufio.NewWriterSize(s, chunks.Size)
	var err error
	if s.request.Direct {
		err = s.writeScores(out)
	} else {
		err = s.writeThroughDisk(out, scratchDir)
	}
	if err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return s.offer(protocol.DeliverReply{Unseen: s.scorer.Unseen()})
}

// Write hands bytes to deliver. It copies one chunk at a time, since a single write may be a whole column of scores.
func (s *delivery) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunks.Size) {
		if err := s.offer(protocol.DeliverReply{Data: slices.Clone(chunk)}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// offer waits until deliver has taken a reply.
func (s *delivery) offer(reply protocol.DeliverReply) error {
	select {
	case s.replies <- reply:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// writeThroughDisk writes all scores to a scratch file first, so that scoring need not wait for the output.
func (s *delivery) writeThroughDisk(out io.Writer, scratchDir string) error {
	file, err := scratch.File(scratchDir)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := s.writeScores(file); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(out, file)
	return err
}

// writeScores writes the results as an Arrow IPC stream.
func (s *delivery) writeScores(out io.Writer) error {
	writer := ipc.NewWriter(out, ipc.WithSchema(s.schema))
	if err := s.scoreShare(streamSink(writer.Write)); err != nil {
		return err
	}
	return writer.Close()
}

// streamSink is the scoreSink of one stream, which takes any number of rows.
type streamSink func(arrow.RecordBatch) error

func (streamSink) room() int64 { return math.MaxInt64 }

func (s streamSink) write(scores arrow.RecordBatch) error { return s(scores) }
