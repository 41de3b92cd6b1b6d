package worker

import (
	"runtime/debug"
	"slices"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage/scratch"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// matrices is a worker's rows as libxgboost holds them. They serve any number of fits.
type matrices struct {
	train *matrix
	valid []*matrix
	// fitted is the rows of train as the objective sees them.
	fitted *objective.Rows
	// features includes the twins, and maxBin counts their bins for missing values.
	features []cgo.Feature
	maxBin   int
	// peers is the ring that the matrices were made in.
	peers *ringPeers
	// pages has the files of external-memory matrices, which the library opens again for as long as those live.
	pages []*scratch.Alias
}

// matrix is one set.
type matrix struct {
	*cgo.Matrix
	// rows is what objectives and metrics need of the set, in the order of the matrix.
	rows *objective.Rows
}

// all returns the training matrix, then the validation matrices.
func (m *matrices) all() []*cgo.Matrix {
	all := []*cgo.Matrix{m.train.Matrix}
	for _, valid := range m.valid {
		all = append(all, valid.Matrix)
	}
	return all
}

// build turns the spools into matrices.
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
	if err := w.enterRing(request.Ticket); err != nil {
		return reply, err
	}

	m := &matrices{features: request.Twins.Extend(train.Features), maxBin: request.MaxBin, peers: w.peers}
	var reference *cgo.Matrix
	if edges := request.Twins.Edges(request.Edges); edges != nil {
		for _, twin := range request.Twins.Twins {
			m.maxBin = max(m.maxBin, len(edges[twin.Feature]))
		}
		// The reference is made on a thread outside the ring, in which making a matrix is a collective.
		outside, err := cgo.NewThread(cgo.ThreadOptions{Threads: data.plan.Worker.Threads})
		if err != nil {
			return reply, err
		}
		defer outside.Close()
		if reference, err = dmatrix.Reference(outside, m.features, edges, m.maxBin); err != nil {
			return reply, err
		}
	}
	if !request.KeepFrames {
		w.frames, w.sources = nil, nil // All rows are read, and the footers of many wide files take tens of MiB.
	}
	prepareSpools(data, request)
	if err := w.fillMatrices(w.peers.thread, m, reference, room); err != nil {
		return reply, err
	}
	w.matrices = m
	return reply, nil
}

// prepareSpools frees all but the values of each set, and replaces the training values by their bins.
func prepareSpools(data *dataset, request protocol.BuildRequest) {
	for i, s := range data.sets {
		*s = set{Table: s.Table}
		s.Twins = request.Twins
		if !data.plan.Ranks { // Its groups only kept rows together.
			s.Groups = nil
		}
		if i > 0 || !slices.ContainsFunc(request.Fits, params.Values.SamplesRows) {
			s.Hashes = nil
		}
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
	// In boosting, most of the heap is labels and gradients. They stay, and give the collector nothing to scan.
	defer debug.SetGCPercent(20)
	for i, s := range w.dataset.sets {
		if room.storage == job.StorageExternal {
			var bytes int64
			s.PageRows, bytes = room.pages(i)
			if s.Pages, err = scratch.NewAlias(w.slot.Folder, w.scratchDir(), bytes); err != nil {
				return err
			}
			m.pages = append(m.pages, s.Pages)
		}
		made := &matrix{}
		switch {
		case i == 0 && s.Spool.Rows() == 0:
			m.train = made
			made.Matrix, err = w.dataset.paddingMatrix(thread, s.Table, m.maxBin, reference)
		case i == 0:
			m.train = made
			made.Matrix, err = s.Quantile(thread, m.maxBin, reference)
		default:
			m.valid = append(m.valid, made)
			made.Matrix, err = s.Plain(thread)
		}
		if err == nil && i > 0 && w.dataset.plan.Ranks && s.Spool.Rows() == 0 { // It must know that it has no queries.
			err = made.SetGroups(nil)
		}
		if err != nil {
			return err
		}
		made.rows = s.copyRows(m.peers, thread.OnTeam)
		if i == 0 {
			m.fitted = s.fittedRows(made.rows)
		}
		s.Spool.Close()
	}
	return nil
}
