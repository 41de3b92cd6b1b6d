package worker

import (
	"crypto/sha256"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/footprint"
	"github.com/xgbrun/xgbrun/internal/metric"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// trainer is a worker that has training rows.
type trainer struct {
	*worker
	plan    protocol.Plan
	agreed  protocol.Agreed
	library *cgo.Thread
	// sets has the training set, then the validation sets.
	sets    []*set
	booster *cgo.Booster
	model   cgo.Config

	footprint footprint.Job
	storage   job.Storage
	spools    dmatrix.SpoolOptions
}

func (w *worker) train(plan protocol.Plan) error {
	t, err := w.prepare(plan)
	if err != nil {
		return err
	}
	if err := t.scan(); err != nil {
		return err
	}
	if plan.Holdout.Share() == 0 {
		_, err := t.fit()
		return err
	}
	whole := t.sets[0]
	split, err := exchange[protocol.Split](w, whole.strata(t.agreed.ByClass))
	for err == nil {
		if err = t.holdOut(whole, split); err == nil {
			split, err = t.fit()
		}
		if err == nil { // Closing the library frees the model, and leaves its ring.
			t.library.Close()
			t.library, err = w.startLibrary(plan.Worker.Threads)
		}
	}
	return err
}

// fit trains a model on the sets. It returns only if the coordinator asks for another.
func (t *trainer) fit() (protocol.Split, error) {
	build, err := t.agree()
	if err == nil {
		err = t.build(build)
	}
	if err != nil {
		return protocol.Split{}, err
	}
	return t.boost(build)
}

func (w *worker) prepare(plan protocol.Plan) (t *trainer, err error) {
	w.meter.book("")
	t = &trainer{worker: w, plan: plan}
	if t.library, err = w.startLibrary(plan.Worker.Threads); err != nil {
		return nil, err
	}
	if plan.Params.OnGPU() {
		if err := t.checkDevice(); err != nil {
			return nil, err
		}
	}
	return t, t.planStorage()
}

func (w *worker) startLibrary(threads int) (*cgo.Thread, error) {
	limitThreads(threads)
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: threads, Log: func(line string) {
		if !strings.Contains(line, " got rank ") { // It would show the ring's secret.
			w.warn("libxgboost: " + line)
		}
	}})
	w.thread.Store(thread)
	return thread, err
}

// checkDevice catches the library's habit of falling back to the CPU.
func (t *trainer) checkDevice() error {
	quiet, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1})
	if err != nil {
		return err
	}
	defer quiet.Close()
	booster, err := quiet.NewBooster()
	if err != nil {
		return err
	}
	device := t.plan.Params.ForLocalRank(t.plan.Worker.LocalRank).Values["device"]
	config, err := booster.Configure(
		cgo.Param{Name: "num_feature", Value: "1"}, cgo.Param{Name: "fail_on_invalid_gpu_id", Value: "true"}, cgo.Param{Name: "device", Value: device})
	switch host := t.plan.Worker.Host; {
	case err != nil:
		return fault.Input("device=%s cannot be used on %s: %v", device, host, err)
	case config.Device == "cpu":
		return fault.Input("device=%s cannot be used on %s: there is no such GPU, or libxgboost was built without support for it", device, host)
	}
	return nil
}

// boost serves rounds and checkpoints until the driver ends the process, or the next fold begins.
func (t *trainer) boost(build protocol.Build) (protocol.Split, error) {
	var answer any = protocol.Built{Storage: t.storage}
	for iteration := 0; ; {
		request, err := exchange[any](t.worker, answer)
		if err != nil {
			return protocol.Split{}, err
		}
		switch request := request.(type) {
		case protocol.Boost:
			answer, err = t.round(iteration, build)
			iteration++
		case protocol.Save:
			answer, err = t.save(request)
		case protocol.Invoke:
			answer, err = t.invoke(request, t)
		case protocol.Split:
			return request, nil
		default:
			err = unexpected(request)
		}
		if err != nil {
			return protocol.Split{}, err
		}
	}
}

func (t *trainer) round(iteration int, build protocol.Build) (protocol.Round, error) {
	valid := t.sets[1:]
	round := protocol.Round{Metrics: make([][]cgo.Metric, len(valid)), Scores: make([]protocol.Floats, len(valid))}
	round.Sums = make([][][]float64, len(valid))
	err := t.update(iteration, build.CustomObjective)
	for i, set := range valid {
		if err == nil && build.Metrics {
			round.Metrics[i], err = t.booster.Eval(set.matrix)
		}
		if err == nil && build.Scores && set.rows > 0 {
			round.Scores[i], err = t.scores(set.matrix)
		}
		if err == nil && len(build.CustomMetrics) > 0 && set.rows > 0 {
			round.Sums[i], err = t.measure(set, build.CustomMetrics)
		}
	}
	return round, err
}

// scores returns what the library's metrics would see.
func (t *trainer) scores(matrix *cgo.Matrix) ([]float32, error) {
	if t.model.Objective != "multi:softmax" {
		return t.booster.PredictMatrix(matrix, cgo.Value)
	}
	margins, err := t.booster.PredictMatrix(matrix, cgo.Margin)
	metric.Softmax(margins, t.model.Classes)
	return margins, err
}

func (t *trainer) save(request protocol.Save) (protocol.Saved, error) {
	model, err := t.booster.Save(cgo.UBJSON)
	t.meter.book("boost")
	saved := protocol.Saved{Hash: sha256.Sum256(model), Usage: t.meter.usage}
	if request.Send {
		saved.Model = model
	}
	if request.Last {
		t.booster.Close()
		for _, s := range t.sets {
			s.matrix.Close()
		}
	}
	return saved, err
}
