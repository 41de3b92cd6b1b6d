package worker

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/chunks"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// scoresOf returns each column of a prediction's output as `name: values`, with floats to five digits.
func scoresOf(t *testing.T, o *outcome) (columns []string) {
	reader := must(ipc.NewReader(&o.output))
	defer reader.Release()
	for _, field := range reader.Schema().Fields() {
		columns = append(columns, field.Name+":")
	}
	for reader.Next() {
		for c, column := range reader.RecordBatch().Columns() {
			for row := range column.Len() {
				if floats, ok := column.(*array.Float32); ok {
					columns[c] += fmt.Sprintf(" %.5g", floats.Value(row))
				} else {
					columns[c] += " " + column.ValueStr(row)
				}
			}
		}
	}
	succeed(t, reader.Err())
	return columns
}

// cityModel returns a model that gives 1 for the city "a", and 5 for "b".
func cityModel(t *testing.T) []byte {
	return setup{}.run(t, taskOf(job.Job{Rounds: 1, Params: exactSteps}), sampleTable(`city: "a","b"`, "y: 1,5")).Model
}

func TestScoresKeepTheOrderOfTheRowsOnAnyNumberOfWorkers(t *testing.T) {
	task := protocol.Predict{Model: cityModel(t), Job: job.PredictJob{Keep: []string{"id"}}}
	for _, workers := range []int{1, 3, 5} {
		o := setup{cluster: job.Cluster{Workers: workers}}.run(t, task, sampleTable(`id: "p","q","r","s"`, `city: "b","a","a","b"`))
		expectEqual(t, scoresOf(t, o), []string{"id: p q r s", "prediction: 5 1 1 5"})
	}
}

func TestUnseenCategoriesAreCountedOverAllWorkers(t *testing.T) {
	o := setup{cluster: job.Cluster{Workers: 2}}.run(t, protocol.Predict{Model: cityModel(t)}, sampleTable(`city: "c","a","d","c"`))
	expectEqual(t, o.messages(job.EventWarning),
		[]string{`values of categories unseen in training count as missing: 3 in all (3 in "city")`})
}

func TestDataThatCannotBeScoredIsRefusedBeforeAnyRowIsRead(t *testing.T) {
	model := cityModel(t)
	rows := layout.OfSchema("data", sampleTable(`city: "a"`, "prediction: 1", "id: 1").Schema())
	for _, c := range []struct {
		job     job.PredictJob
		columns layout.Layout
		want    string
	}{
		{job.PredictJob{Data: job.Data{Paths: []string{"empty.csv"}}}, layout.Layout{}, "empty.csv: the data has neither rows nor columns"},
		{job.PredictJob{}, layout.OfSchema("data", sampleTable("id: 1").Schema()), `"city"`},
		{job.PredictJob{Keep: []string{"name"}}, rows, `"name"`},
		{job.PredictJob{BaseMargin: []string{"offset"}}, rows, `"offset"`},
		{job.PredictJob{Keep: []string{"prediction"}}, rows, `column "prediction" cannot be kept, because the output has one of that name`},
		{job.PredictJob{Keep: []string{"id", "id"}}, rows, `column "id" cannot be kept, because the output has one of that name`},
	} {
		_, err := checkScoring(protocol.Predict{Model: model, Job: c.job}, c.columns, nil)
		expectError(t, err, job.ErrorInput, c.want)
	}
}

func TestTextFilesThatWouldBeReadOtherwiseThanInTrainingGetWarnings(t *testing.T) {
	training := taskOf(job.Job{Text: job.TextFormat{Missing: []string{"-999"}}})
	model := setup{}.run(t, training, sampleTable(`region: "NA","EU"`, "code: 1,2", "y: 1,5")).Model
	columns := layout.OfSchema("data.csv", arrow.NewSchema([]arrow.Field{
		layout.Traits{Loose: true}.Field("region", arrow.BinaryTypes.String),
		layout.Traits{Loose: true, Verbatim: true}.Field("code", arrow.PrimitiveTypes.Int64),
	}, nil))
	warningsOf := func(j job.PredictJob) (warnings []string) {
		must(checkScoring(protocol.Predict{Model: model, Job: j}, columns, func(text string) { warnings = append(warnings, text) }))
		return warnings
	}
	expectEqual(t, warningsOf(job.PredictJob{Keep: []string{"code"}}), []string{
		`"NA" is a category of "region", but is read as missing in text files; give --literal "NA" to keep it`,
		`the model was trained with --missing "-999"; give that here too if the data has such values`,
		`column "code" is a numeric feature, so it is kept as numbers, without zeros or signs in front; ` +
			`an --out in .csv keeps it as it is written`,
	})
	expectEqual(t, warningsOf(job.PredictJob{Text: job.TextFormat{Missing: []string{"-999"}, Literal: []string{"NA"}}}), []string(nil))
}

// damaged is a partition whose rows cannot be read.
type damaged struct{ partition.Partition }

func (damaged) Read(context.Context, []string, int64, int64) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) { yield(nil, fault.Input("a page is damaged")) }
}

func TestAFailureInScoringWaitsForItsTurnButNotForLong(t *testing.T) {
	request := protocol.ScoreRequest{Model: cityModel(t), Threads: 1, Share: partition.Share{{End: 1}}, Direct: true}
	frame := partition.Frame{damaged{partition.FrameOf(sampleTable(`city: "a"`))[0]}}
	synctest.Test(t, func(t *testing.T) {
		w, stream := openedWorker(t, frame)
		upstream := wire.New(stream)
		defer upstream.Close()

		must(w.score(request))
		synctest.Wait()
		_, err := w.deliver(protocol.DeliverRequest{})
		expectError(t, err, job.ErrorInput, "a page is damaged")

		must(w.score(request))
		expectError(t, must(wire.Expect[protocol.Failure](t.Context(), upstream)).Err, job.ErrorInput, "a page is damaged")
	})
}

func TestALargeWriteIsDeliveredInChunks(t *testing.T) {
	s := &delivery{prediction: &prediction{ctx: t.Context()}, replies: make(chan protocol.DeliverReply, 3)}
	expectEqual(t, must(s.Write(make([]byte, chunks.Size+7))), chunks.Size+7)
	close(s.replies)
	var sizes []int
	for part := range s.replies {
		sizes = append(sizes, len(part.Data))
	}
	expectEqual(t, sizes, []int{chunks.Size, 7})
}
