package worker

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/evaluation"
	"github.com/xgbrun/xgbrun/internal/train/exact"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// explain adds up the absolute SHAP values of the worker's rows that are in the job's sample.
func (w *worker) explain(request protocol.ExplainRequest) (reply protocol.ExplainReply, err error) {
	w.held = nil // It has been judged.
	scoring := request.Scoring
	scoring.Job.Keep, scoring.Keep = nil, nil
	err = w.withPrediction(scoring, func(s *prediction) (err error) {
		scoring.Job.Output = job.OutputContribs
		if s.scorer, err = s.model.Scorer(scoreOptions(scoring.Job, scoring.Columns)); err != nil {
			reply.Refusal = fault.From(err).Message
			return nil
		}
		features := len(s.model.Features())
		if s.scorer.Schema().NumFields() > mostContributions {
			reply.Refusal = "the model has too many features and outputs"
			return nil
		}
		s.schema = s.scorer.Schema()
		reply.Features, reply.Sums = s.scorer.Inputs()[:features], make([]exact.Sum, features)
		isSampled := evaluation.ImportanceSample(request.Seed, request.AllRows, s.schema.NumFields())
		e := explainer{prediction: s, reply: &reply, isSampled: isSampled, next: request.First}
		for _, rows := range scoring.Share {
			if err := e.explainRange(rows); err != nil {
				return err
			}
		}
		return nil
	})
	return reply, err
}

// mostContributions is the most SHAP values that one row may have.
const mostContributions = layout.MaxColumns + 1

// explainer goes through a share.
type explainer struct {
	*prediction
	reply     *protocol.ExplainReply
	isSampled func(row int64) bool
	// next is the number of the next row in the whole set.
	next int64
}

func (e *explainer) explainRange(rows partition.Range) error {
	columns := e.columnsToRead(e.frame[rows.Partition].Info(), nil)
	step := int64(max(1<<22/e.schema.NumFields(), 1))
	for batch, err := range dmatrix.Select(e.frame, partition.Share{rows}).Read(e.ctx, columns...) {
		if err != nil {
			return err
		}
		// Each run of sampled rows is scored at once.
		for from := int64(0); from < batch.NumRows(); {
			end := from
			for end < min(from+step, batch.NumRows()) && e.isSampled(e.next+end) {
				end++
			}
			if end > from {
				if err := e.add(batch.NewSlice(from, end)); err != nil {
					return err
				}
			}
			from = max(end, from+1)
		}
		e.next += batch.NumRows()
	}
	return nil
}

// add adds the values of some rows, which it releases.
func (e *explainer) add(rows arrow.RecordBatch) error {
	defer rows.Release()
	contributions, err := e.scoreBatch(rows, nil)
	if err != nil {
		return err
	}
	defer contributions.Release()
	sums := e.reply.Sums
	for i, column := range contributions.Columns() {
		feature := i % (len(sums) + 1) // Each output has a value for each feature, and then a bias.
		if feature == len(sums) {
			continue
		}
		for _, value := range column.(*array.Float32).Float32Values() {
			sums[feature].Add(float32(math.Abs(float64(value))))
		}
	}
	e.reply.Rows += rows.NumRows()
	return nil
}
