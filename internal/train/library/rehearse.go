package library

import (
	"regexp"
	"strings"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/objective"
)

// Rehearse implements modelspec.Library.
func (XGBoost) Rehearse(rehearsal modelspec.Rehearsal) (modelspec.Outcome, error) {
	var log []string
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: 1, Log: func(line string) { log = append(log, line) }})
	if err != nil {
		return modelspec.Outcome{}, err
	}
	defer thread.Close()
	// Each worker checks its own device. Unknown parameters show only in the log.
	rehearsal.Params = rehearsal.Params.With("device", "").With("verbosity", "1").With("validate_parameters", "true")
	if rehearsal.Params.Float("num_parallel_tree", 1) > 2 { // More trees would show nothing new.
		rehearsal.Params = rehearsal.Params.With("num_parallel_tree", "2")
	}
	outcome, err := trainOneRound(thread, rehearsal)
	outcome.Unused = unusedParameters(log)
	return outcome, err
}

var unusedReport = regexp.MustCompile(`Parameters: \{ "(.*)" \} are not used`)

// unusedParameters finds the library's warning about parameters that it did not take, and returns their names.
func unusedParameters(log []string) []string {
	for _, line := range log {
		if match := unusedReport.FindStringSubmatch(line); match != nil {
			return strings.Split(match[1], `", "`)
		}
	}
	return nil
}

func trainOneRound(thread *cgo.Thread, rehearsal modelspec.Rehearsal) (outcome modelspec.Outcome, err error) {
	table, err := madeUpRows(rehearsal)
	if err != nil {
		return outcome, err
	}
	defer table.Spool.Close()
	matrix, err := table.Quantile(thread, rehearsal.Params.MaxBin(), nil)
	if err != nil {
		return outcome, err
	}
	booster, err := thread.NewBooster(matrix)
	if err != nil {
		return outcome, err
	}
	config, err := booster.Configure(Arguments(rehearsal.Params, 1)...)
	if err != nil {
		return outcome, err
	}
	outcome.Outputs = config.Outputs
	if err := booster.Update(0, matrix); err != nil {
		return outcome, err
	}
	// Some parameters train, but give a model that cannot be loaded. Found only after the last round, that would lose it.
	if err := saveAndLoad(thread, booster); err != nil {
		return outcome, err
	}
	if !rehearsal.Evaluates {
		return outcome, nil
	}
	metrics, err := booster.Eval(matrix)
	for _, metric := range metrics {
		outcome.Metrics = append(outcome.Metrics, metric.Name)
	}
	return outcome, err
}

func saveAndLoad(thread *cgo.Thread, booster *cgo.Booster) error {
	model, err := booster.Save(cgo.UBJSON)
	if err != nil {
		return err
	}
	_, _, err = thread.LoadBooster(model)
	return err
}

// madeUpRows returns a tiny table with the job's columns, and with labels that its objective accepts.
func madeUpRows(rehearsal modelspec.Rehearsal) (dmatrix.Table, error) {
	const rows = 4
	table := dmatrix.Table{Fields: rehearsal.Roles.Places()}
	for _, feature := range rehearsal.Roles.Features {
		table.Features = append(table.Features, cgo.Feature{Categorical: feature.Categorical})
	}
	delete(table.Fields, cgo.BaseMargin)
	if rehearsal.Ranks {
		table.Groups = []uint32{rows}
	}
	var options dmatrix.SpoolOptions
	if len(table.Features) > layout.MaxColumns { // Only sparse rows are so wide.
		options.Sparse = len(table.Features)
	}
	var err error
	if table.Spool, err = dmatrix.NewSpool(rows, len(rehearsal.Roles.Columns()), options); err != nil {
		return table, err
	}
	zeroIsALabel := objective.LabelCheck(rehearsal.Params)(0) == ""
	for field, columns := range table.Fields {
		values := []float32{1, 2, 1, 2}
		if field == cgo.Label && zeroIsALabel {
			values = []float32{0, 1, 0, 1}
		}
		for _, column := range columns {
			copy(table.Spool.Column(column), values)
		}
	}
	return table, nil
}
