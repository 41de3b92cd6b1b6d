package coordinator

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/keep"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/roles"
	"github.com/xgbrun/xgbrun/internal/wire"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/partition"
)

// predict has all workers score at once, and encodes their results one worker after the other.
func predict(g *group, task protocol.Predict) (done protocol.Done, err error) {
	pools, layouts, err := g.inventory()
	if err != nil {
		return done, err
	}
	g.phase("join")
	schema, kept, err := g.outputSchema(task, layouts[0])
	if err != nil {
		return done, err
	}
	out := bufio.NewWriterSize(chunkWriter{g.Driver}, 1<<20)
	var writer partition.Writer = ipc.NewWriter(out, ipc.WithSchema(schema))
	if task.Job.Out != "" {
		if writer, err = g.Store.NewWriter(out, task.Job.Out, schema); err != nil {
			return done, err
		}
	}
	shares, err := g.divide(pools, 0, "")
	if err != nil {
		return done, err
	}
	var working []*member
	for _, p := range pools {
		done.Sizes = append(done.Sizes, p.sizes(0)...)
		for _, m := range p.members {
			if m.Rows, m.Standby = shares[m].rows, shares[m].rows == 0; !m.Standby {
				working = append(working, m)
			}
		}
	}
	g.allot(working)
	g.phase("plan")

	tell(working, func(i int) any {
		m := working[i]
		return protocol.Score{Job: task.Job, Model: task.Model, Threads: m.Threads, Share: shares[m].Share, Keep: kept, Direct: i == 0}
	})
	unseen := map[string]int64{}
	for _, m := range working {
		if err := copyScores(writer, &delivery{group: g, from: m, unseen: unseen}); err != nil {
			return done, err
		}
	}
	if err := writer.Close(); err != nil {
		return done, err
	}
	g.warnOfUnseen(unseen)
	g.phase("score")
	return done, out.Flush()
}

// outputSchema checks the model against the data. It returns the output's schema, and the types of the kept columns that lead it.
func (g *group) outputSchema(task protocol.Predict, l layout.Layout) (*arrow.Schema, []layout.Type, error) {
	m, err := model.Parse(task.Model, model.Options{Threads: 1})
	if err != nil {
		return nil, nil, fault.Locate(err, task.Job.Model, 0)
	}
	defer m.Close()
	scorer, err := m.Scorer(model.ScoreOptions{Output: task.Job.Output, BaseMargin: task.Job.BaseMargin})
	if err != nil {
		return nil, nil, err
	}
	if l.First == "" {
		return nil, nil, fault.File(strings.Join(task.Job.Data.Paths, ", "), "", "the data has neither rows nor columns")
	}
	if err := roles.Match(l, m.Features()); err != nil {
		return nil, nil, err
	}
	if err := g.compareReading(task, l, m.Features()); err != nil {
		return nil, nil, err
	}
	find := l.Finder()
	for _, name := range scorer.Inputs()[len(m.Features()):] {
		if _, err := find("base margin", name); err != nil {
			return nil, nil, err
		}
	}
	var fields []arrow.Field
	var types []layout.Type
	for i, name := range task.Job.Keep {
		column, err := find("--keep", name)
		if err != nil {
			return nil, nil, err
		}
		if scorer.Schema().HasField(name) || slices.Index(task.Job.Keep, name) < i {
			return nil, nil, fault.File("", name, "column %q cannot be kept, because the output has one of that name already", name)
		}
		if at := slices.IndexFunc(m.Features(), func(f cgo.Feature) bool { return f.Name == name }); at >= 0 && column.Loose {
			// A column is read only once, as the model needs it.
			if len(m.Features()[at].Categories.Text) > 0 {
				column.Kind = layout.Text
			} else if column.Verbatim {
				column.Verbatim = false
				g.warn("column %q is a numeric feature, so it is kept as numbers, without zeros or signs in front", name)
			}
		}
		common, err := keep.Type(column)
		if err != nil {
			return nil, nil, err
		}
		fields, types = append(fields, arrow.Field{Name: name, Type: common, Nullable: true}), append(types, layout.Type{DataType: common})
	}
	return arrow.NewSchema(append(fields, scorer.Schema().Fields()...), nil), types, nil
}

func copyScores(to partition.Writer, from *delivery) error {
	reader, err := ipc.NewReader(from)
	if err == nil {
		defer reader.Release()
		for err == nil && reader.Next() {
			err = to.Write(reader.RecordBatch())
		}
		if err == nil {
			err = reader.Err()
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, from) // up to the counts that follow the stream
	}
	if from.err != nil { // Arrow does not always wrap it.
		return from.err
	}
	return err
}

// delivery reads one worker's results, asking for each part in turn.
type delivery struct {
	*group
	from   *member
	unseen map[string]int64
	data   []byte
	ended  bool
	err    error
}

func (d *delivery) Read(p []byte) (int, error) {
	for len(d.data) == 0 {
		if d.ended {
			return 0, io.EOF
		}
		parts, err := askAll[protocol.Scores](d.group, []*member{d.from}, protocol.Deliver{})
		if err != nil {
			d.err, d.ended = err, true
			return 0, err
		}
		d.data, d.ended = parts[0].Data, len(parts[0].Data) == 0
		addCounts(d.unseen, parts[0].Unseen)
	}
	n := copy(p, d.data)
	d.data = d.data[n:]
	return n, nil
}

type chunkWriter struct{ driver *wire.Conn }

func (w chunkWriter) Write(p []byte) (int, error) {
	return len(p), w.driver.Send(protocol.Chunk{Data: p})
}
