package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

// searchOf returns a search in which trial i has the loss values[i-1] and the depth i. Those above 1 are pruned.
func searchOf(best int, values ...float64) Search {
	result := &job.TuneResult{
		Set: "valid", Metric: "rmse", Best: job.BestTrial{Number: best},
		Search: map[string][]string{"max_depth": {"1..20"}, "grow_policy": {"depthwise", "<b>"}},
	}
	for i, value := range values {
		trial := job.Trial{
			Number: i + 1, State: job.TrialComplete, Rounds: 9, Metrics: job.Metrics{"valid": {"rmse": value}},
			Params: map[string]string{"max_depth": fmt.Sprint(i + 1), "grow_policy": "<b>"},
		}
		if value > 1 {
			trial.State = job.TrialPruned
		}
		result.Trials = append(result.Trials, trial)
	}
	return Search{TuneResult: result}
}

func TestTheBestSoFarStepsAtEachImprovement(t *testing.T) {
	points := searchOf(4, math.NaN(), 0.8, 0.9, 0.5, 0.7).bestSoFar().Points
	points = slices.DeleteFunc(points, func(p Point) bool { return math.IsNaN(p.Y) })
	want := []Point{{X: 2, Y: 0.8}, {X: 3, Y: 0.8}, {X: 4, Y: 0.8}, {X: 4, Y: 0.5}, {X: 5, Y: 0.5}}
	if !slices.Equal(points, want) {
		t.Errorf("got %v, want %v", points, want)
	}
}

func TestATrialThatDivergesDoesNotFlattenThePlots(t *testing.T) {
	s := searchOf(1, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.2, 1e9, math.NaN())
	plots := s.EffectPlots()
	if axis := plots[0].Y; plots[0].Title != "max_depth" || axis.Low > 0.5 || axis.High < 1.2 || axis.High > 1.3 || s.Undrawn() != 2 {
		t.Errorf("got the plot %+v, and %d trials that are not drawn", plots[0], s.Undrawn())
	}
	var drawn []string
	for _, series := range plots[0].Layout().Series {
		drawn = append(drawn, fmt.Sprint(series.Name, " ", len(series.Dots)))
	}
	if want := []string{"pruned 2", "complete 4", "chosen 1"}; !slices.Equal(drawn, want) {
		t.Errorf("got %q, want %q", drawn, want)
	}
}

func TestThePageOfASearchWithLittleToShow(t *testing.T) {
	for _, s := range []Search{searchOf(1, 0.5), searchOf(1, math.NaN()), searchOf(1, 0, 0, 0)} {
		page, err := s.Page()
		if text := string(page); err != nil || strings.Contains(text, "NaN") || !strings.Contains(text, "depthwise, &lt;b&gt;") {
			t.Errorf("got %v and the page:\n%s", err, page)
		}
	}
}

func TestTheLabelsOfALongListFit(t *testing.T) {
	values := strings.Fields(strings.Repeat("interaction ", 20))
	if got, want := strings.Join(shortLabels(values), "|"), strings.Repeat("interact…|||", 6)+"interact…|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
