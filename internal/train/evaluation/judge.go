package evaluation

import (
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// Workers reaches the shares of a set. All lists are in the order of their rows.
type Workers struct {
	Shares []Contents
	// Sums and Sorted call those methods of each Share. Sorted has a request for each.
	Sums   func(SumsRequest) ([][]PartSums, error)
	Sorted func([]SortedRequest) ([]metric.Scored, error)
	// Threads is how many goroutines the caller's process may use.
	Threads int
}

// judge is one call of Judge.
type judge struct {
	Spec
	workers Workers
}

// Judge computes all of a result but its Summary and the importance of the features.
func Judge(s Spec, workers Workers) (*job.EvalResult, error) {
	j := judge{Spec: s, workers: workers}
	result := &job.EvalResult{
		MetricNames: s.Metrics, Objective: s.Models[0].Params.Objective(), Labels: s.Truth.Columns(), Classes: s.classNames(),
	}
	divisions := make([]Division, len(s.By))
	for column := range divisions {
		keys, err := s.uniteKeys(column, workers.Shares)
		if err != nil {
			return nil, err
		}
		divisions[column] = Division{Column: column, Keys: keys}
	}
	if err := j.judgeWhole(result); err != nil {
		return nil, err
	}
	if len(s.By) > 0 {
		result.By = map[string][]job.Segment{}
	}
	for column, d := range divisions {
		segments, err := j.judgeSegments(d)
		if err != nil {
			return nil, err
		}
		result.By[s.By[column]] = segments
	}
	if result.Against != nil {
		if err := j.compare(result.Metrics, result.Against); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// judgeWhole fills in what the result has about all rows.
func (j judge) judgeWhole(result *job.EvalResult) error {
	if j.Details {
		result.Details = &job.EvalDetails{}
		for _, share := range j.workers.Shares {
			result.Details.Residuals = append(result.Details.Residuals, share.Residuals...)
		}
	}
	for model := range j.Models {
		l, parts, err := j.addUp(model, Division{})
		if err != nil {
			return err
		}
		whole := parts[0]
		tracers := j.tracers(model, whole.rows)
		values, err := j.judgeParts(model, Division{}, l, parts, tracers)
		if err != nil {
			return err
		}
		curves := curvesOf(tracers)
		if model > 0 {
			result.Against = &job.Comparison{Metrics: values[0]}
			if j.Details {
				result.Details.AgainstCurves = curves
			}
			continue
		}
		result.Rows, result.Metrics = whole.rows, values[0]
		result.Confusion = l.confusion(whole.sums, len(result.Classes))
		result.Calibration = l.calibration(whole.sums)
		if j.Details {
			result.Details.Curves = curves
		}
	}
	return nil
}

func (j judge) judgeSegments(d Division) ([]job.Segment, error) {
	segments := make([]job.Segment, len(d.Keys))
	for model := range j.Models {
		l, parts, err := j.addUp(model, d)
		if err != nil {
			return nil, err
		}
		values, err := j.judgeParts(model, d, l, parts, nil)
		if err != nil {
			return nil, err
		}
		for i, key := range d.Keys {
			if model == 0 {
				segments[i] = job.Segment{Value: valueOfKey(key), Rows: parts[i].rows, Metrics: values[i]}
			} else {
				segments[i].Against = values[i]
			}
		}
	}
	return segments, nil
}

// totals is the rows of one part, on all workers, and the values of their ledger's sums.
type totals struct {
	rows int64
	sums []float64
}

func (t totals) size() metric.Size {
	return metric.Size{Rows: t.rows, Positives: t.sums[positiveWeight]}
}

// addUp returns the totals of each part, for one model.
func (j judge) addUp(model int, d Division) (*ledger, []totals, error) {
	request := SumsRequest{Model: model, Division: d, Origins: j.workers.Shares[0].FirstLabels}
	l := j.newLedger(model, request.Origins, d.isWhole())
	// The replies to one request have about 24 MB of sums in all, unless one part alone has more.
	const sumsAtOnce = 1 << 17
	step := max(sumsAtOnce/l.width/len(j.workers.Shares), 1)

	var all []totals
	for ; request.From < d.parts(); request.From += step {
		request.To = min(request.From+step, d.parts())
		replies, err := j.workers.Sums(request)
		if err != nil {
			return nil, nil, err
		}
		for i := range request.To - request.From {
			var part PartSums
			for _, reply := range replies {
				part.merge(reply[i])
			}
			t := totals{rows: part.Rows, sums: make([]float64, l.width)}
			for k := range part.Sums {
				t.sums[k] = part.Sums[k].Value()
			}
			all = append(all, t)
		}
	}
	return l, all, nil
}

// judgeParts returns all metrics of each part. Any tracers get the rows of the first outputs on the way.
func (j judge) judgeParts(model int, d Division, l *ledger, parts []totals, tracers []*tracer) ([]job.MetricValues, error) {
	buffers := make([]metric.Scored, len(parts))
	return j.metricsOf(model, d, l, parts, tracers, func(rows metric.Scored, panels []*metric.Panel) {
		if d.isWhole() {
			panels[0].Add(rows)
			return
		}
		sortIntoParts(rows, buffers)
		for part, panel := range panels {
			panel.Add(buffers[part])
		}
	})
}

// metricsOf returns all metrics for each of some totals. deal passes a batch of sorted rows on to the panel of each.
func (j judge) metricsOf(
	model int, d Division, l *ledger, all []totals, tracers []*tracer, deal func(metric.Scored, []*metric.Panel),
) ([]job.MetricValues, error) {
	sweep := j.sweepOf(model, d)
	panels := make([]*metric.Panel, len(all))
	for i, t := range all {
		panels[i] = sweep.NewPanel(t.size())
	}
	outputs := sweep.Outputs
	if len(sweep.Metrics) == 0 {
		outputs = len(tracers)
	}
	for output := range outputs {
		err := sweep.Merge(output, func(rows metric.Scored) {
			deal(rows, panels)
			if output < len(tracers) {
				tracers[output].descent.Add(rows)
			}
		})
		if err != nil {
			return nil, err
		}
		for _, panel := range panels {
			panel.EndOutput()
		}
	}
	values := make([]job.MetricValues, len(all))
	for i, t := range all {
		values[i] = l.values(t.sums)
		maps.Copy(values[i], panels[i].Values())
	}
	return values, nil
}

func (j judge) sweepOf(model int, d Division) metric.Sweep {
	m := j.Models[model]
	return metric.Sweep{
		Metrics: slices.DeleteFunc(slices.Clone(j.Metrics), func(name string) bool { return !j.isSwept(name) }),
		Params:  m.Params, Targets: m.Targets, Outputs: m.Outputs, Streams: len(j.workers.Shares),
		Fetch: func(output int, start bool, wanted []int) ([]metric.Scored, error) {
			requests := make([]SortedRequest, len(wanted))
			for i, rows := range wanted {
				if start {
					requests[i] = SortedRequest{Start: true, Model: model, Output: output, Division: d}
				}
				requests[i].Rows = rows
			}
			return j.workers.Sorted(requests)
		},
	}
}

// sortIntoParts replaces the rows of each part by those of a batch that belong to it.
func sortIntoParts(rows metric.Scored, parts []metric.Scored) {
	for i, part := range parts {
		parts[i] = metric.Scored{Scores: part.Scores[:0], Labels: part.Labels[:0], Weights: part.Weights[:0]}
		if cap(part.Scores) > 4*len(rows.Scores)/len(parts) { // Otherwise each part could come to keep room for a whole batch.
			parts[i] = metric.Scored{}
		}
	}
	for row, number := range rows.Parts {
		part := &parts[number]
		part.Scores = append(part.Scores, rows.Scores[row])
		part.Labels = append(part.Labels, rows.Labels[row])
		if len(rows.Weights) > 0 {
			part.Weights = append(part.Weights, rows.Weights[row])
		}
	}
}
