package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

func TestAStragglerIsMarkedInItsPhase(t *testing.T) {
	worker := func(scan, boostCPU float64) job.Worker {
		phases := map[string]job.Phase{"scan": {Seconds: scan}, "boost": {Seconds: 60, CPUSeconds: boostCPU}}
		return job.Worker{Threads: 2, Usage: &job.Usage{Phases: phases}}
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

func TestThePageShowsTheLineage(t *testing.T) {
	started := time.Date(2024, 6, 1, 8, 30, 0, 0, time.UTC)
	page, err := Run{Summary: job.Summary{Lineage: &job.Lineage{
		Run: "abc", Started: started, Ended: started.Add(time.Minute), Job: []byte(`{"where":"a \u003c 3"}`),
		Versions: map[string]string{"libxgboost": "3.4.2"}, InputModelSHA256: "c0ffee", Caveats: []string{"mind <this>"},
		Inputs: []job.Input{{Set: "data", Path: "<sales>", Format: "delta", Version: "17", Rows: 12_345}},
	}}}.Page()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		">abc<", "2024-06-01 08:30:00 to 2024-06-01 08:31:00 UTC", "libxgboost 3.4.2", "&lt;sales&gt;", ">17<", "12,345", "c0ffee",
		"&#34;where&#34;: &#34;a &lt; 3&#34;", "mind &lt;this&gt;",
	} {
		if !strings.Contains(string(page), want) {
			t.Errorf("%q is not in:\n%s", want, page)
		}
	}
}

func TestThePageShowsTheRunAndEscapesItsNames(t *testing.T) {
	history := []job.Metrics{{"valid": {"rmse": 1}}, {"valid": {"rmse": 0}}}
	page, err := Run{
		Model:   "<m>.ubj",
		Summary: job.Summary{Rounds: 2, BestRound: 2, Metrics: history[1], Workers: []job.Worker{{Rows: 12_345}}},
		History: history,
		Description: model.Description{Features: []model.Feature{
			{Name: "minor", Splits: 1, Gain: 1},
			{Name: "<img>", Splits: 1, Gain: 4, Categories: []any{"<script>", "plain"}},
		}},
		Origin: Origin{
			Events:  []job.Event{{Kind: job.EventRestart, Cause: "rank 1", Round: 1}, {Kind: job.EventWarning, Message: "<b>"}},
			Command: []string{"xgbrun", "train", "--data", "my data"},
			Folder:  "/home/me",
		},
	}.Page()
	if err != nil {
		t.Fatal(err)
	}
	rest := string(page)
	for _, want := range []string{
		"<title>&lt;m&gt;.ubj · xgbrun</title>",
		`points="252.0,18.6 448.0,191.4 "`, // The plot is 392 by 190, and has a margin of a twentieth.
		"&lt;img&gt;", "width: 100.0%", "2: &lt;script&gt;, plain",
		"minor", "width: 25.0%",
		"12,345",
		"Lost rank 1. The job went on after round 1.", "Warning: &lt;b&gt;",
		"cd /home/me\nxgbrun train --data &#39;my data&#39;",
	} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("%q does not follow in:\n%s", want, rest)
		}
		rest = after
	}
}
