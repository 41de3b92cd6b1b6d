package worker

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/cluster/resident"
	"github.com/xgbrun/xgbrun/internal/data/frames"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
	"github.com/xgbrun/xgbrun/partition"
)

func init() { resident.Own = &residentScorer{} }

// mostRoundChoices bounds the memory of a resident model, which keeps a copy of the trees for each choice of rounds.
const mostRoundChoices = 4

// residentScorer takes the steps of a scoring job in the plugin's own process, with a model that stays loaded.
// Scoring needs no collective, so it can do without a worker, whose start costs far more than a small batch.
type residentScorer struct {
	mu   sync.Mutex
	file []byte
	// model is the file, loaded for so many threads. roundChoices has those that it has scored with since.
	model        *model.Model
	threads      int
	roundChoices map[job.Rounds]bool
}

func (r *residentScorer) Score(ctx context.Context, j job.PredictJob, write func(arrow.RecordBatch) error, warn func(string)) error {
	j.Text.Missing = slices.Concat(j.Text.Missing, j.Missing)
	if err := fault.All(checkResidentJob(j), text.Check(j.Text)); err != nil {
		return err
	}
	source, release := frames.Gather(ctx, []job.Data{j.Data}, j.Cluster.Scratch)
	defer release()
	sets, err := source(ctx)
	if err != nil {
		return err
	}
	frame, columns, err := selectRows(ctx, sets[0].Frame, j)
	if err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(j); err != nil {
		return err
	}
	output, err := checkLoaded(r.model, j, columns, warn)
	if err != nil {
		return err
	}
	request := protocol.ScoreRequest{Job: j, Keep: output.Kept, Columns: output.Columns}
	for i, p := range frame {
		if rows := p.Info().Rows(); rows > 0 {
			request.Share = append(request.Share, partition.Range{Partition: i, End: rows})
		}
	}
	if len(request.Share) == 0 {
		return writeEmpty(output.Schema, write)
	}
	s, err := predictionOf(ctx, r.model, request, frame)
	if err != nil {
		return err
	}
	if err := s.scoreShare(streamSink(write)); err != nil {
		return err
	}
	if warning := scoring.DescribeUnseen(s.scorer.Unseen()); warning != "" {
		warn(warning)
	}
	return nil
}

func checkResidentJob(j job.PredictJob) error {
	hasPaths := j.Model != "" || len(j.Data.Paths) > 0 || j.Out != "" || len(j.PartitionBy) > 0
	hasWorkers := j.Cluster.Workers > 0 || len(j.Cluster.Hosts) > 0
	if hasPaths || hasWorkers || j.AsOf != "" || len(j.TableVersions) > 0 {
		return fault.Input("Score takes no paths, tables or workers; use Predict for those")
	}
	return nil
}

// selectRows returns a frame as a worker opens it, and its columns.
func selectRows(ctx context.Context, frame partition.Frame, j job.PredictJob) (partition.Frame, layout.Layout, error) {
	input := protocol.Input{Where: j.Where, AllowMissingColumns: j.AllowMissingColumns}
	opened, err := withFilters([]openedSet{{frame: withAllFields(frame, input)}}, input)
	if err != nil {
		return nil, layout.Layout{}, err
	}
	filtered, err := applyFilters(ctx, opened, nil)
	if err != nil {
		return nil, layout.Layout{}, err
	}
	frame = dmatrix.Flatten(ctx, filtered[0])
	return frame, listingOf(ctx, frame, opened[0]).Layout, nil
}

// load makes r.model ready for a job.
func (r *residentScorer) load(j job.PredictJob) (err error) {
	if j.ModelBytes != nil {
		r.file = j.ModelBytes
	} else if r.file == nil {
		return fault.Input("the first call of Score needs a model")
	}
	tooManyChoices := !r.roundChoices[j.Rounds] && len(r.roundChoices) == mostRoundChoices
	if r.model != nil && (j.ModelBytes != nil || j.Cluster.Threads != r.threads || tooManyChoices) {
		r.model.Close()
		r.model = nil
	}
	if r.model == nil {
		threads, err := threadsOrCores(j.Cluster.Threads)
		if err != nil {
			return err
		}
		if r.model, err = model.Parse(r.file, model.Options{Threads: threads}); err != nil {
			return err
		}
		r.threads = j.Cluster.Threads
		r.roundChoices = map[job.Rounds]bool{}
	}
	r.roundChoices[j.Rounds] = true
	return nil
}

// threadsOrCores returns a job's threads, or else the cores that this process may use.
func threadsOrCores(threads int) (int, error) {
	if threads > 0 {
		return threads, nil
	}
	allotment, err := cores.Own()
	if err != nil {
		return 0, err
	}
	return cores.Divide([]cores.Allotment{allotment})[0], nil
}

func writeEmpty(schema *arrow.Schema, write func(arrow.RecordBatch) error) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	empty := builder.NewRecordBatch()
	defer empty.Release()
	return write(empty)
}
