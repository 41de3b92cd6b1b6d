package report

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAStragglerIsMarkedInItsPhase(t *testing.T) {
	worker := func(scan, boostCPU float64) job.Worker {
		return job.Worker{Threads: 2, Usage: &job.Usage{Phases: map[string]job.Phase{"scan": {Seconds: scan}, "boost": {Seconds: 60, CPUSeconds: boostCPU}}}}
	}
	run := Run{Summary: job.Summary{Workers: []job.Worker{worker(10, 50), worker(30, 52), worker(11, 118), {Standby: true}}}}
	var slow []string
	for rank, row := range run.Ranks() {
		for i, cell := range row.Cells {
			if cell.Slow {
				slow = append(slow, fmt.Sprint(rank, " ", run.Phases()[i], " ", cell.Length))
			}
		}
	}
	if got := strings.Join(slow, ", "); got != "1 scan 1, 2 boost 1" {
		t.Errorf("marked %q", got)
	}
}

func TestCurvesThatAreFlatOrUndefined(t *testing.T) {
	for _, v := range []float64{0, 1e30, math.NaN(), math.Inf(1)} {
		metrics := job.Metrics{"valid": {"auc": v}}
		page, err := Run{Summary: job.Summary{BestRound: 1, Metrics: metrics}, History: []job.Metrics{metrics}}.Page()
		_, chart, _ := strings.Cut(string(page), "<svg")
		if err != nil || strings.Contains(chart, "NaN") || strings.Contains(chart, "Inf") || !strings.Contains(chart, "<text") {
			t.Errorf("%v: %v\n%s", v, err, chart)
		}
	}
}
