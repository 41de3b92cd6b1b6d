package plugin

import (
	"cmp"
	"io"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/xgbrun/xgbrun/internal/cluster/resident"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// Score is for hosts in other languages. A Go host has package model for that.
func (s server) Score(stream grpc.BidiStreamingServer[pb.Request, pb.Update]) error {
	if resident.Own == nil {
		return status.Error(codes.Unimplemented, "its program does not import package worker")
	}
	c, end := s.newCall(stream)
	defer end()
	var j job.PredictJob
	start, err := c.receiveStart(&j)
	if err != nil {
		return c.fail(err)
	}
	blobs := map[pb.Kind]*[]byte{pb.Kind_KIND_MODEL: &j.ModelBytes}
	if err := c.receiveInputs(start.Inputs, blobs, []*job.Data{&j.Data}); err != nil {
		return c.fail(err)
	}
	var warnings []string // They wait, since the chunks of an output follow each other directly.
	scoreErr := c.sendOutput(pb.Kind_KIND_PARTITION, 0, func(w io.Writer) error {
		writer := ipc.NewWriter(w)
		warn := func(message string) { warnings = append(warnings, message) }
		if err := resident.Own.Score(c.ctx, j, writer.Write, warn); err != nil {
			return err
		}
		return writer.Close()
	})
	for _, message := range warnings {
		c.postEvent(job.Event{Kind: job.EventWarning, Message: message})
	}
	if err := cmp.Or(c.flush(), scoreErr); err != nil {
		return c.fail(err)
	}
	return nil
}
