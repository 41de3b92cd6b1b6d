// Package report makes one page about a training run. The page has no script, and loads nothing.
package report

import (
	"bytes"
	_ "embed" // for the template
	"fmt"
	"html/template"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/model"
)

// Run is what the page shows.
type Run struct {
	// Model is the model's path.
	Model   string
	Summary job.Summary
	History []job.Metrics
	// Description is empty if Undescribed says why.
	Description model.Description
	Undescribed error
	// Events has the restarts, resumptions and warnings.
	Events []job.Event
	// Command ran in Folder.
	Command []string
	Folder  string
}

//go:embed report.html
var source string

// Page returns the HTML.
func (r Run) Page() ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
		"count":   humanize.Comma,
		"percent": func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
	}).Parse(source)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, r)
	return out.Bytes(), err
}

// Repeat returns the command as a shell takes it.
func (r Run) Repeat() string {
	if r.Folder == "" {
		return shellescape.QuoteCommand(r.Command)
	}
	return "cd " + shellescape.Quote(r.Folder) + "\n" + shellescape.QuoteCommand(r.Command)
}

// Charts returns the learning curves, one chart for each metric.
func (r Run) Charts() (charts []Chart) {
	sets := slices.Sorted(maps.Keys(r.Summary.Metrics))
	if len(sets) == 0 {
		return nil
	}
	for _, metric := range slices.Sorted(maps.Keys(r.Summary.Metrics[sets[0]])) {
		charts = append(charts, newChart(metric, sets, r.History, r.Summary.BestRound))
	}
	return charts
}

// Bar is a feature, and its length against the longest.
type Bar struct {
	model.Feature
	Length float64
}

// Importance returns the features that matter most.
func (r Run) Importance() (bars []Bar) {
	const most = 25
	used := r.Description.ByImportance()
	for _, f := range used[:min(len(used), most)] {
		bars = append(bars, Bar{f, max(f.Gain/used[0].Gain, 0)})
	}
	return bars
}

// Phases names those of a worker, in their order.
func (Run) Phases() []string { return []string{"scan", "agree", "build", "boost"} }

// Rank is a worker's row of the table.
type Rank struct {
	job.Worker
	Cells []Cell
}

// Cell is one phase of one worker.
type Cell struct {
	job.Phase
	// Length is its time against the longest in that phase.
	Length float64
	// Slow marks a straggler.
	Slow bool
}

// Ranks compares the workers, phase by phase. In a round all wait for the slowest, so there CPU time tells them apart.
func (r Run) Ranks() []Rank {
	ranks := make([]Rank, len(r.Summary.Workers))
	for _, name := range r.Phases() {
		effort := func(w job.Worker) float64 {
			if name == "boost" {
				return w.Usage.Phases[name].CPUSeconds / float64(w.Threads)
			}
			return w.Usage.Phases[name].Seconds
		}
		var all []float64
		for _, w := range r.Summary.Workers {
			if w.Usage != nil {
				all = append(all, effort(w))
			}
		}
		slices.Sort(all)
		for i, w := range r.Summary.Workers {
			if ranks[i].Worker = w; w.Usage != nil {
				const noise = 0.5 // seconds
				slow := effort(w) > 1.25*all[(len(all)-1)/2]+noise
				ranks[i].Cells = append(ranks[i].Cells, Cell{w.Usage.Phases[name], effort(w) / max(all[len(all)-1], 1e-9), slow})
			}
		}
	}
	return ranks
}
