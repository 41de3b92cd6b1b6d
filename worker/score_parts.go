package worker

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// checkFolder checks that this worker can take part in writing a folder.
func (w *worker) checkFolder(request protocol.CheckFolderRequest) (protocol.Nothing, error) {
	allowed := storage.Search{Confined: w.slot.Confined, Roots: w.slot.OutputRoots}
	if err := request.Target.Check(w.session.Context(), allowed); err != nil {
		refusal := fault.From(err)
		// Other kinds of error name their host anyway, as all do if data is local.
		if refusal.Kind == job.ErrorInput && !w.session.Order().Cluster.LocalData {
			refusal.Message += " (on " + request.Host + ")"
		}
		return protocol.Nothing{}, refusal
	}
	w.folder = request.Target
	return protocol.Nothing{}, nil
}

// writeParts scores a share in one pass, and cuts the results into parts.
func (w *worker) writeParts(request protocol.WritePartsRequest) (reply protocol.WritePartsReply, err error) {
	s, err := w.newPrediction(request.Scoring)
	if err != nil {
		return reply, err
	}
	defer s.model.Close()
	writer := &parts.Writer{
		Target: w.folder, Store: w.config.Store, Schema: s.schema, PartitionBy: request.Scoring.Job.PartitionBy, Scratch: w.scratchDir(),
	}
	defer writer.Close()

	cutter := &partCutter{ctx: s.ctx, writer: writer, scorer: s.scorer, report: w.session.ReportPart, ahead: request.Parts}
	if err := cutter.begin(); err != nil {
		return reply, err
	}
	if err := s.scoreShare(cutter); err != nil {
		return reply, err
	}
	if len(cutter.ahead) > 0 {
		return reply, errRowCount
	}
	return protocol.WritePartsReply{Parts: cutter.finished}, nil
}

var errRowCount = fault.Input("the data has given another number of rows than it had announced")

// partCutter is a scoreSink that ends each part once that has all of its rows.
type partCutter struct {
	ctx    context.Context
	writer *parts.Writer
	scorer *model.Scorer
	report func(parts.Part)

	// ahead starts with the part in progress, which has so many rows.
	ahead, finished []parts.Part
	rows            int64
	// unseenBefore is what the scorer had counted when that part began.
	unseenBefore map[string]int64
}

func (c *partCutter) room() int64 {
	if len(c.ahead) == 0 {
		return 1 // That row is refused.
	}
	return c.ahead[0].Rows - c.rows
}

func (c *partCutter) write(scores arrow.RecordBatch) error {
	if len(c.ahead) == 0 {
		return errRowCount
	}
	if err := c.writer.Write(c.ctx, scores); err != nil {
		return err
	}
	c.rows += scores.NumRows()
	return c.endIfFull()
}

// begin starts the next part, if there is one.
func (c *partCutter) begin() error {
	if len(c.ahead) == 0 {
		return nil
	}
	c.rows = 0
	c.unseenBefore = c.scorer.Unseen()
	if err := c.writer.Begin(c.ctx, c.ahead[0]); err != nil {
		return err
	}
	return c.endIfFull() // An input without rows has one empty part.
}

func (c *partCutter) endIfFull() (err error) {
	if c.room() > 0 {
		return nil
	}
	part := c.ahead[0]
	if part.Files, err = c.writer.End(c.ctx); err != nil {
		return err
	}
	part.Unseen = c.scorer.Unseen()
	for column, count := range c.unseenBefore {
		part.Unseen[column] -= count
	}
	c.report(part)
	c.finished = append(c.finished, part)
	c.ahead = c.ahead[1:]
	return c.begin()
}
