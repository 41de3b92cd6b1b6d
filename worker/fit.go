package worker

import (
	"cmp"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
)

// fit is one model in training.
type fit struct {
	*matrices
	request protocol.StartRequest
	booster *cgo.Booster
	outputs int
	// ask puts a question to the hooks of the worker's driver.
	ask func(protocol.Question) (protocol.Answer, error)
	// updater adds the rounds. evaluators has one for each entry of a protocol.BoostReply.
	updater    *updater
	evaluators []*evaluator
}

// stage keeps a model for start.
func (w *worker) stage(request protocol.StageRequest) (protocol.Nothing, error) {
	w.staged = request.Model
	return protocol.Nothing{}, nil
}

// start makes a booster on the matrices, in place of any earlier one.
func (w *worker) start(request protocol.StartRequest) (none protocol.Nothing, err error) {
	defer w.meter.endPhase("build")
	if w.fit != nil {
		w.fit.booster.Close()
	}
	w.fit = &fit{matrices: w.matrices, request: request, ask: w.session.Ask}
	err = w.prepareFit(w.fit)
	if w.staged != nil { // Rounds make too little garbage to get the model's file collected.
		w.staged = nil
		debug.FreeOSMemory()
	}
	return none, cmp.Or(w.matrices.peers.err, err)
}

func (w *worker) prepareFit(f *fit) error {
	place := w.dataset.plan.Worker
	p, err := f.libraryParams(w.dataset.plan.Ordinal)
	if err != nil {
		return err
	}
	if weights := f.request.FeatureWeights; weights != nil {
		if err := f.train.SetFeatureWeights(weights); err != nil {
			return err
		}
	}
	if f.booster, err = w.library.Load().NewBooster(f.all()...); err != nil {
		return err
	}
	if w.staged != nil {
		if err := f.booster.Load(w.staged); err != nil {
			return err
		}
	}
	config, err := f.booster.Configure(library.Arguments(p, place.Threads)...)
	if err != nil {
		return err
	}
	f.outputs = config.Outputs
	if err := f.booster.SetFeatures(f.features); err != nil {
		return err
	}
	for _, set := range f.measured() {
		e, err := newEvaluator(f, set, w.config.Metrics)
		if err != nil {
			return err
		}
		f.evaluators = append(f.evaluators, e)
	}
	f.updater, err = newUpdater(f, w.config.Objectives)
	return err
}

// measured returns the sets whose metrics are computed after each round.
func (f *fit) measured() []*matrix {
	if !f.request.TrainMetrics {
		return f.valid
	}
	return append(slices.Clip(f.valid), f.train)
}

// libraryParams returns the parameters of the booster. It is a collective if the base score is to be estimated.
func (f *fit) libraryParams(gpuOrdinal int) (params.Values, error) {
	p := f.request.Params.WithOrdinal(gpuOrdinal)
	if f.maxBin != p.MaxBin() { // The library demands the same for a booster as for its matrix.
		p = p.With("max_bin", strconv.Itoa(f.maxBin))
	}
	if f.samplesRows() {
		p = p.With("subsample", "")
	}
	if !f.request.BaseScore {
		return p, nil
	}
	score, err := objective.BaseScore(p, f.fitted)
	return p.With("base_score", score), cmp.Or(f.peers.err, err)
}

// samplesRows reports whether the worker draws the rows of each tree, and not the library.
// One call of the library grows all trees of a forest from the same gradients, so only it can give each a sample.
func (f *fit) samplesRows() bool {
	p := f.request.Params
	return f.request.ExactGradients && p.Subsample() < 1 && !p.SamplesForest()
}

// boost trains one round, and evaluates it on each measured set.
func (w *worker) boost(request protocol.BoostRequest) (protocol.BoostReply, error) {
	if err := w.fit.updater.change(request.Changes); err != nil {
		return protocol.BoostReply{}, err
	}
	reply, err := w.fit.round()
	return reply, cmp.Or(w.fit.peers.err, err)
}

func (f *fit) round() (reply protocol.BoostReply, err error) {
	if err := f.updater.addRound(); err != nil {
		return reply, err
	}
	for _, e := range f.evaluators {
		evaluation, err := e.evaluate()
		if err != nil {
			return reply, err
		}
		reply.Sets = append(reply.Sets, evaluation)
	}
	return reply, nil
}
