package worker

import (
	"crypto/sha256"
	"strconv"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/library"
	"github.com/xgbrun/xgbrun/internal/train/metric"
)

// fit is one model in training.
type fit struct {
	*matrices
	booster *cgo.Booster
	config  cgo.Config
	// rounds counts those that this booster has trained.
	rounds int
}

// start makes a booster on the matrices, in place of any earlier one.
func (w *worker) start(request protocol.StartRequest) (none protocol.Nothing, err error) {
	defer w.meter.endPhase("build")
	if w.fit != nil {
		w.fit.booster.Close()
	}
	place := w.dataset.plan.Worker
	p := request.Params.ForLocalRank(place.LocalRank)
	if w.matrices.maxBin != p.MaxBin() { // The library demands the same for a booster as for its matrix.
		p = p.With("max_bin", strconv.Itoa(w.matrices.maxBin))
	}

	f := &fit{matrices: w.matrices}
	if f.booster, err = w.library.Load().NewBooster(f.all()...); err != nil {
		return none, err
	}
	if request.Model != nil {
		if err := f.booster.Load(request.Model); err != nil {
			return none, err
		}
	}
	if f.config, err = f.booster.Configure(library.Arguments(p, place.Threads)...); err != nil {
		return none, err
	}
	w.fit = f
	return none, f.booster.SetFeatures(f.features)
}

// boost trains one round, and evaluates it on each validation set.
func (w *worker) boost(request protocol.BoostRequest) (reply protocol.BoostReply, err error) {
	f := w.fit
	if f.customObjective == "" {
		err = f.booster.Update(f.rounds, f.train.Matrix)
	} else {
		err = f.updateWith(w.config.Objectives[f.customObjective])
	}
	if err != nil {
		return reply, err
	}
	f.rounds++
	for _, valid := range f.valid {
		evaluation, err := f.evaluate(valid, request, w.config.Metrics)
		if err != nil {
			return reply, err
		}
		reply.Sets = append(reply.Sets, evaluation)
	}
	return reply, nil
}

// evaluate measures the model on one validation set.
func (f *fit) evaluate(valid *matrix, request protocol.BoostRequest, custom map[string]Metric) (result protocol.Evaluation, err error) {
	if request.Metrics { // That is a collective, so a worker without rows takes part too.
		metrics, err := f.booster.Eval(valid.Matrix)
		if err != nil {
			return result, err
		}
		for _, m := range metrics {
			result.Metrics = append(result.Metrics, protocol.Metric(m))
		}
	}
	if valid.rows == 0 {
		return result, nil
	}
	if request.Scores {
		if result.Scores, err = f.predict(valid); err != nil {
			return result, err
		}
	}
	if len(f.customMetrics) > 0 {
		result.Sums, err = f.customSums(valid, custom)
	}
	return result, err
}

// predict returns the scores that the library's metrics see. For multi:softmax those are probabilities, not classes.
func (f *fit) predict(m *matrix) ([]float32, error) {
	if f.config.Objective != "multi:softmax" {
		return f.booster.PredictMatrix(m.Matrix, cgo.Value)
	}
	margins, err := f.booster.PredictMatrix(m.Matrix, cgo.Margin)
	if err != nil {
		return nil, err
	}
	metric.Softmax(margins, f.config.Classes)
	return margins, nil
}

// save returns the hash of the model and the usage so far, and the model itself if that is asked for.
func (w *worker) save(request protocol.SaveRequest) (protocol.SaveReply, error) {
	model, err := w.fit.booster.Save(cgo.UBJSON)
	if err != nil {
		return protocol.SaveReply{}, err
	}
	w.meter.endPhase("boost")
	reply := protocol.SaveReply{Hash: sha256.Sum256(model), Usage: w.meter.usage}
	if request.Send {
		reply.Model = model
	}
	if request.Release {
		w.fit.booster.Close()
		for _, m := range w.matrices.all() {
			m.Close()
		}
	}
	return reply, nil
}
