package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestTheTicksOfAnAxis(t *testing.T) {
	for want, axis := range map[string]Axis{
		"0 0.2 0.4 0.6 0.8 1":      {High: 1},
		"0 1 2":                    {High: 2, Whole: true},
		"0.01 0.02 0.05 0.1 0.2":   {Low: 0.009, High: 0.3, Log: true},
		"0.001 0.01 0.1 1 10":      {Low: 0.0009, High: 11, Log: true},
		"3 4 5 6 7 8":              {Low: 2.9, High: 8.1, Log: true},
		"depthwise lossguide none": {Labels: []string{"depthwise", "lossguide", "none"}},
	} {
		var labels []string
		for _, tick := range (Plot{X: axis}).Layout().XTicks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%+v has the ticks %s, not %s", axis, got, want)
		}
	}
}

func TestPointsThatCannotBeDrawnAreLeftOut(t *testing.T) {
	points := []Point{{X: 1, Y: 0}, {X: 0, Y: 0}, {X: 10, Y: 0.5}, {X: 10, Y: math.NaN()}, {X: 10, Y: 2}, {X: 100, Y: 1}}
	plot := Plot{X: Axis{Low: 1, High: 100, Log: true}, Y: Axis{High: 1}, Series: []Series{{Points: points, Line: true, Radius: 2}}}
	placed := plot.Layout().Series[0]
	if got := fmt.Sprint(placed.Line, len(placed.Dots)); got != "56.0,200.0 252.0,105.0 448.0,10.0 3" {
		t.Errorf("got %s", got)
	}
}
