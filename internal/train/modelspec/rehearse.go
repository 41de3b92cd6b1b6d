package modelspec

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/objective"
	"github.com/xgbrun/xgbrun/internal/params"
)

// rehearseEarly checks the parameters before the number of classes is known. They pass if they suit any.
func (r *Spec) rehearseEarly() error {
	if !r.awaitsClasses() {
		return r.rehearse(r.Params, true)
	}
	var first error
	for _, classes := range []int{int(r.Params.Float("num_class", 2)), 3} {
		p, err := r.withClasses(classes)
		if err == nil {
			if err = r.rehearse(p.With("base_score", ""), false); err == nil {
				return nil
			}
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// rehearse trains and evaluates one round on made-up rows. The library finds many
// mistakes only then, and tells of unknown parameters only in its log. It also
// shows the metrics' names. final says that p is what the job will use.
func (r *Spec) rehearse(p params.Set, final bool) error {
	var log []string
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1, Log: func(line string) { log = append(log, line) }})
	if err != nil {
		return err
	}
	defer thread.Close()
	// Workers check the device, each for itself.
	trial := p.With("device", "").With("verbosity", "1").With("validate_parameters", "true")
	config, metrics, err := r.tryRound(thread, trial)
	for _, name := range unusedParameters(log) {
		warning, err := p.Unused(name)
		if err != nil {
			return err
		}
		if final {
			r.warn(warning)
		}
	}
	if err != nil {
		return p.Explain(err)
	}
	if !final {
		return nil
	}

	r.metrics = nil
	for _, m := range metrics {
		if !slices.Contains(r.metrics, m.Name) {
			r.metrics = append(r.metrics, m.Name)
		}
	}
	switch j := r.task.Job; {
	case len(j.BaseMargin) != 0 && len(j.BaseMargin) != config.Outputs:
		return fault.Input("the model has %d outputs, so it needs as many --base-margin columns, not %d", config.Outputs, len(j.BaseMargin))
	case r.initial != nil && r.initial.config.Outputs != config.Outputs:
		return fault.File(j.InitModel, "", "the model has %d outputs, but this job has %d", r.initial.config.Outputs, config.Outputs)
	case slices.ContainsFunc(j.CustomMetrics, func(name string) bool { return slices.Contains(r.metrics, name) }):
		return fault.Input("the custom metrics %q must not share a name with the library's %q", j.CustomMetrics, r.metrics)
	case j.EarlyStopping > 0 && r.Watched() == "":
		return fault.Input("early stopping needs a metric; set eval_metric")
	}
	return nil
}

var unusedReport = regexp.MustCompile(`Parameters: \{ "(.*)" \} are not used`)

func unusedParameters(log []string) []string {
	for _, line := range log {
		if match := unusedReport.FindStringSubmatch(line); match != nil {
			return strings.Split(match[1], `", "`)
		}
	}
	return nil
}

func (r *Spec) tryRound(thread *cgo.Thread, p params.Set) (config cgo.Config, metrics []cgo.Metric, err error) {
	table, err := r.madeUpRows(p)
	if err != nil {
		return config, nil, err
	}
	defer table.Spool.Close()
	matrix, err := table.Quantile(thread, p.MaxBin(), nil)
	if err != nil {
		return config, nil, err
	}
	booster, err := thread.NewBooster(matrix)
	if err != nil {
		return config, nil, err
	}
	if config, err = booster.Configure(Arguments(p, 1)...); err != nil {
		return config, nil, err
	}
	if err = booster.Update(0, matrix); err == nil && len(r.task.Job.Valid) > 0 {
		metrics, err = booster.Eval(matrix)
	}
	return config, metrics, err
}

func (r *Spec) madeUpRows(p params.Set) (dmatrix.Table, error) {
	const rows = 4
	table := dmatrix.Table{Fields: r.Roles.Places()}
	for _, feature := range r.Roles.Features {
		table.Features = append(table.Features, cgo.Feature{Categorical: feature.Categorical})
	}
	delete(table.Fields, cgo.BaseMargin)
	if r.task.Job.Group != "" {
		table.Groups = []uint32{rows}
	}
	var options dmatrix.SpoolOptions
	if len(table.Features) > layout.MaxColumns { // Only sparse rows are so wide.
		options.Sparse = len(table.Features)
	}
	var err error
	if table.Spool, err = dmatrix.NewSpool(rows, len(r.Roles.Columns()), options); err != nil {
		return table, err
	}
	for field, columns := range table.Fields {
		values := []float32{1, 2, 1, 2}
		if field == cgo.Label && objective.LabelCheck(p)(0) == "" {
			values = []float32{0, 1, 0, 1}
		}
		for _, column := range columns {
			copy(table.Spool.Column(column), values)
		}
	}
	return table, nil
}

// Arguments returns parameters as a booster takes them.
func Arguments(p params.Set, threads int) []cgo.Param {
	// Seeding each round by its number makes a resumed job draw the same samples.
	p = p.With("tree_method", "hist").With("seed_per_iteration", "true").With("nthread", strconv.Itoa(threads))
	var arguments []cgo.Param
	for _, name := range slices.Sorted(maps.Keys(p.Values)) {
		arguments = append(arguments, cgo.Param{Name: name, Value: p.Values[name]})
	}
	for _, name := range p.Metrics {
		arguments = append(arguments, cgo.Param{Name: "eval_metric", Value: name})
	}
	return arguments
}
