package worker

import (
	"runtime/debug"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/job"
)

// matrices is a worker's rows as libxgboost holds them. They serve any number of fits.
type matrices struct {
	train *matrix
	valid []*matrix
	// features includes the twins, and maxBin counts their bins for missing values.
	features []cgo.Feature
	maxBin   int
	// customObjective and customMetrics are as in job.Job.
	customObjective string
	customMetrics   []string
}

// matrix is one set.
type matrix struct {
	*cgo.Matrix
	rows int
	// truth is kept only for custom objectives and metrics.
	truth Truth
}

// all returns the training matrix, then the validation matrices.
func (m *matrices) all() []*cgo.Matrix {
	all := []*cgo.Matrix{m.train.Matrix}
	for _, valid := range m.valid {
		all = append(all, valid.Matrix)
	}
	return all
}

// build joins the ring, and turns the spools into matrices.
func (w *worker) build(request protocol.BuildRequest) (reply protocol.BuildReply, err error) {
	w.meter.endPhase("agree")
	defer w.meter.endPhase("build")
	data := w.dataset
	train := data.sets[0]
	room, err := w.planMatrices(request)
	if err != nil {
		return reply, err
	}
	reply.Storage = room.storage
	thread, err := w.startLibrary(data.plan.Worker.Threads)
	if err != nil {
		return reply, err
	}

	m := &matrices{
		features: request.Twins.Extend(train.Features), maxBin: request.MaxBin,
		customObjective: request.CustomObjective, customMetrics: request.CustomMetrics,
	}
	// The reference is made outside the ring, in which making a matrix is a collective.
	var reference *cgo.Matrix
	if edges := request.Twins.Edges(request.Edges); edges != nil {
		for _, twin := range request.Twins.Twins {
			m.maxBin = max(m.maxBin, len(edges[twin.Feature]))
		}
		if reference, err = dmatrix.Reference(thread, m.features, edges, m.maxBin); err != nil {
			return reply, err
		}
		defer reference.Close()
	}
	if err := w.joinRing(thread, request.Ticket); err != nil {
		return reply, err
	}
	if reply.BaseScores, err = baseScores(thread, train, request); err != nil {
		return reply, err
	}

	m.train = newMatrix(train, request.CustomObjective != "")
	for _, valid := range data.sets[1:] {
		m.valid = append(m.valid, newMatrix(valid, len(request.CustomMetrics) > 0))
	}
	prepareSpools(data, request)
	if err := w.fillMatrices(thread, m, reference, room); err != nil {
		return reply, err
	}
	w.matrices = m
	return reply, nil
}

// baseScores returns the base score of each fit that needs one. It is a collective.
func baseScores(thread *cgo.Thread, train *set, request protocol.BuildRequest) ([]string, error) {
	scores := make([]string, len(request.Fits))
	for i, fit := range request.Fits {
		if !request.BaseScores || fit.ByName["base_score"] != "" {
			continue
		}
		rows := &objective.Rows{Labels: train.field(cgo.Label), Weights: train.weights(), Sum: thread.Sum}
		var err error
		if scores[i], err = objective.BaseScore(fit, rows); err != nil {
			return nil, err
		}
	}
	return scores, nil
}

// newMatrix returns a matrix that fillMatrices is yet to make.
func newMatrix(s *set, keepTruth bool) *matrix {
	m := &matrix{rows: s.Spool.Rows()}
	if keepTruth {
		m.truth = s.copyTruth()
	}
	return m
}

// prepareSpools frees all but the values of each set, and replaces the training values by their bins.
func prepareSpools(data *dataset, request protocol.BuildRequest) {
	for _, s := range data.sets {
		*s = set{Table: s.Table}
		s.Twins = request.Twins
	}
	debug.FreeOSMemory()
	if request.Edges == nil {
		return
	}
	train, threads := data.sets[0], data.plan.Worker.Threads
	train.Bin(request.Edges, threads)
	if request.Reorder {
		train.Order(threads)
		debug.FreeOSMemory()
	}
}

// fillMatrices hands each set to the library, and releases its spool as soon as the matrix stands.
func (w *worker) fillMatrices(thread *cgo.Thread, m *matrices, reference *cgo.Matrix, room matrixRoom) (err error) {
	defer debug.FreeOSMemory()
	debug.SetGCPercent(100) // The decoders are done: see planSpools.
	for i, s := range w.dataset.sets {
		if room.storage == job.StorageExternal {
			var bytes int64
			s.PageRows, bytes = room.pages(i)
			if s.Pages, err = scratch.NewAlias(w.slot.Folder, w.scratchDir(), bytes); err != nil {
				return err
			}
		}
		if i == 0 {
			m.train.Matrix, err = s.Quantile(thread, m.maxBin, reference)
		} else {
			m.valid[i-1].Matrix, err = s.Plain(thread)
		}
		if err == nil && i > 0 && w.dataset.plan.Ranks && s.Spool.Rows() == 0 { // It must know that it has no queries.
			err = m.valid[i-1].SetGroups(nil)
		}
		if err != nil {
			return err
		}
		s.Spool.Close()
	}
	return nil
}
