package tasks

import (
	"bufio"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/partition"
)

// Output describes the result of a prediction.
type Output struct {
	Schema *arrow.Schema
	// Kept has the types of the input's columns that lead the Schema.
	Kept []layout.Type
	// Columns is as in protocol.ScoreRequest.
	Columns []string
}

// predict has all workers score at once.
func predict(g *group.Group, task protocol.Predict, driver Driver, services Services) (done protocol.Done, err error) {
	inv, err := takeInventory(g, protocol.Train{})
	if err != nil {
		return done, err
	}
	g.EndPhase("join")
	output, err := services.CheckScoring(task, inv.layouts[0], g.Warn)
	if err != nil {
		return done, err
	}
	scoring := protocol.ScoreRequest{Job: task.Job, Model: task.Model, Keep: output.Kept, Columns: output.Columns}
	if task.Folder != nil {
		done.Parts, err = scoreToFolder(g, inv, task, scoring)
		return done, err
	}

	for _, p := range inv.pools {
		done.Sizes = append(done.Sizes, p.sizes(0)...)
	}
	buffer := bufio.NewWriterSize(driver, 1<<20)
	var writer partition.Writer = ipc.NewWriter(buffer, ipc.WithSchema(output.Schema))
	if task.Job.Out != "" {
		if writer, err = services.Store.NewWriter(buffer, task.Job.Out, output.Schema); err != nil {
			return done, err
		}
	}
	if err := scoreToWriter(g, inv, scoring, writer); err != nil {
		return done, err
	}
	return done, buffer.Flush()
}

// scoreToWriter encodes the workers' results one after the other, and closes the writer.
func scoreToWriter(g *group.Group, inv inventory, scoring protocol.ScoreRequest, writer partition.Writer) error {
	rows, err := divide(g, inv, "")
	if err != nil {
		return err
	}
	var working []*group.Member // in the order of their rows
	for _, p := range inv.pools {
		working = append(working, putToWork(p.members, rows)...)
	}
	g.AllotThreads(working)
	g.EndPhase("plan")

	_, err = group.Ask(g, working, protocol.Score, func(i int) protocol.ScoreRequest {
		request := scoring
		request.Threads = working[i].Threads
		request.Share = rows[working[i]].Share
		request.Direct = i == 0
		return request
	})
	if err != nil {
		return err
	}
	unseen := map[string]int64{}
	for _, m := range working {
		if err := copyScores(g, m, writer, unseen); err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	warnOfUnseen(g, unseen)
	g.EndPhase("score")
	return nil
}

// copyScores writes one member's results, asking for each part in turn, and adds its counts to unseen.
func copyScores(g *group.Group, from *group.Member, to partition.Writer, unseen map[string]int64) error {
	stream := &chunks.Reader{Next: func() ([]byte, error) {
		replies, err := group.AskAll(g, []*group.Member{from}, protocol.Deliver, protocol.DeliverRequest{})
		if err != nil {
			return nil, err
		}
		addCounts(unseen, replies[0].Unseen)
		if len(replies[0].Data) == 0 {
			return nil, io.EOF
		}
		return replies[0].Data, nil
	}}
	return stream.Cause(copyBatches(stream, to))
}

func copyBatches(stream io.Reader, to partition.Writer) error {
	reader, err := ipc.NewReader(stream)
	if err != nil {
		return err
	}
	defer reader.Release()
	for reader.Next() {
		if err := to.Write(reader.RecordBatch()); err != nil {
			return err
		}
	}
	if err := reader.Err(); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, stream) // The counts come after Arrow's own end of the stream.
	return err
}
