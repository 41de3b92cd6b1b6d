package metric

// Size is what some judges must know of their rows in advance.
type Size struct {
	Rows int64
	// Positives is the weight of the positive rows. Only the metrics for a wanted recall need it.
	Positives float64
}

// Panel computes the metrics of a Sweep on the rows that it is given: all of the set, a part of it, or a resample.
//
// Classes are compared one against the rest. Their ROC areas are weighted by prevalence; everything else is a plain mean over the outputs.
type Panel struct {
	sweep Sweep
	size  Size
	// judges has one for each metric, for the current output. totals and weights add up the outputs before it.
	judges          []judge
	totals, weights []float64
}

// NewPanel returns a panel that is ready for the rows of the first output.
func (s Sweep) NewPanel(size Size) *Panel {
	p := &Panel{sweep: s, size: size, totals: make([]float64, len(s.Metrics)), weights: make([]float64, len(s.Metrics))}
	for _, metric := range s.Metrics {
		p.judges = append(p.judges, p.newJudge(metric))
	}
	return p
}

func (p *Panel) newJudge(metric string) judge {
	n := parse(metric)
	switch {
	case n.kind == "cox-nloglik":
		return &partialLikelihood{}
	case n.kind == "average-precision":
		return newAveragePrecision()
	case SeeksThreshold(metric):
		return newThresholdSearch(n, p.size.Positives)
	}
	return judgeOf(n, p.sweep.Params, p.size.Rows)()
}

// Add takes the next rows of the current output.
func (p *Panel) Add(rows Scored) {
	for _, j := range p.judges {
		j.add(rows)
	}
}

// EndOutput follows the last rows of each output.
func (p *Panel) EndOutput() {
	for i, j := range p.judges {
		value, weight := j.value(), 1.0
		if c, isCurve := j.(*curve); isCurve && !c.ofPrecision && p.sweep.Outputs > p.sweep.Targets {
			weight = c.tp
		}
		p.totals[i] += float64(value * weight)
		p.weights[i] += weight
		p.judges[i] = p.newJudge(p.sweep.Metrics[i])
	}
}

// Values returns each metric, once all outputs have ended.
func (p *Panel) Values() map[string]float64 {
	values := map[string]float64{}
	for i, metric := range p.sweep.Metrics {
		values[metric] = p.totals[i] / p.weights[i]
	}
	return values
}
