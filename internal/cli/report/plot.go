package report

import (
	"fmt"
	"math"
	"strings"
)

// The edges of a plot, within the template's view box.
const left, right, top, bottom = 56.0, 448.0, 10.0, 200.0

// colours counts those of the style sheet. The last is grey.
const colours = 8

// Plot is a chart of lines and dots. The template "plots" draws it.
type Plot struct {
	Title  string
	X, Y   Axis
	Series []Series
	// Dashed guides are drawn at each x in Vertical, at each y in Horizontal, and with Diagonal from corner to corner.
	Vertical, Horizontal []float64
	Diagonal             bool
}

// Series is some points of one colour. Those that are not finite, or lie beyond the ends of an axis, are left out.
type Series struct {
	// Name, if set, is shown in the caption.
	Name   string
	Colour int
	Points []Point
	// Line joins the points. Radius, if set, gives each a dot.
	Line   bool
	Radius float64
}

// Point is a place in a plot. The Note of a dot shows when the pointer rests on it.
type Point struct {
	X, Y float64
	Note string
}

// Layout is a plot in the coordinates of the view box.
type Layout struct {
	Title, XTitle, YTitle string
	XTicks, YTicks        []Tick
	Guides                []Guide
	Series                []PlacedSeries
}

// Guide is a dashed line.
type Guide struct{ From, To Point }

// PlacedSeries is a Series in a Layout. Line is the points of an SVG polyline.
type PlacedSeries struct {
	Name, Line string
	Colour     int
	Dots       []Point
	Radius     float64
}

// Layout places all that the plot has.
func (p Plot) Layout() Layout {
	var xs, ys []float64
	for _, series := range p.Series {
		for _, point := range series.Points {
			xs = append(xs, point.X)
			ys = append(ys, point.Y)
		}
	}
	x := newScale(p.X, append(xs, p.Vertical...), left, right)
	y := newScale(p.Y, append(ys, p.Horizontal...), bottom, top)
	l := Layout{Title: p.Title, XTitle: p.X.Title, YTitle: p.Y.Title, XTicks: x.ticks(), YTicks: y.ticks()}

	for _, v := range p.Vertical {
		if x.shows(v) {
			l.Guides = append(l.Guides, Guide{Point{X: x.place(v), Y: top}, Point{X: x.place(v), Y: bottom}})
		}
	}
	for _, v := range p.Horizontal {
		if y.shows(v) {
			l.Guides = append(l.Guides, Guide{Point{X: left, Y: y.place(v)}, Point{X: right, Y: y.place(v)}})
		}
	}
	if p.Diagonal {
		l.Guides = append(l.Guides, Guide{Point{X: left, Y: bottom}, Point{X: right, Y: top}})
	}
	for _, series := range p.Series {
		l.Series = append(l.Series, series.place(x, y))
	}
	return l
}

func (s Series) place(x, y scale) PlacedSeries {
	placed := PlacedSeries{Name: s.Name, Colour: s.Colour % colours, Radius: s.Radius}
	var line strings.Builder
	for _, point := range s.Points {
		if !x.shows(point.X) || !y.shows(point.Y) {
			continue
		}
		point.X, point.Y = x.place(point.X), y.place(point.Y)
		if s.Line {
			fmt.Fprintf(&line, "%.1f,%.1f ", point.X, point.Y)
		}
		if s.Radius > 0 {
			placed.Dots = append(placed.Dots, point)
		}
	}
	placed.Line = line.String()
	return placed
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
