// Package report makes one page about a training run. The page has no script, and loads nothing.
package report

import (
	"bytes"
	_ "embed" // for the template
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"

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
	// Description describes the model. If that failed, it is empty and Undescribed is the error.
	Description model.Description
	Undescribed error
	// Events has the restarts, resumptions and warnings.
	Events []job.Event
	// Command is the command line of the run, and Folder the folder in which it ran.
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

// Repeat returns the lines for a shell that repeat the run.
func (r Run) Repeat() string {
	if r.Folder == "" {
		return shellescape.QuoteCommand(r.Command)
	}
	return "cd " + shellescape.Quote(r.Folder) + "\n" + shellescape.QuoteCommand(r.Command)
}

// JobFile returns the job of the lineage, laid out for reading.
func (r Run) JobFile() (string, error) {
	// Decoding and encoding again writes the < and > of a filter as they are.
	var j any
	if err := json.Unmarshal(r.Summary.Lineage.Job, &j); err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(j)
	return text.String(), err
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

// Bar is a feature in the chart of importance. Length is a fraction of the longest bar.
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

// Phases lists a worker's phases in order.
func (Run) Phases() []string { return []string{"scan", "agree", "build", "boost"} }

// Rank is a worker's row of the table.
type Rank struct {
	job.Worker
	Cells []Cell
}

// Cell is one phase of one worker.
type Cell struct {
	job.Phase
	// Length is its time, as a fraction of the longest of any worker in that phase.
	Length float64
	// Slow marks a straggler.
	Slow bool
}

// Ranks compares the workers, phase by phase.
func (r Run) Ranks() []Rank {
	ranks := make([]Rank, len(r.Summary.Workers))
	for i, w := range r.Summary.Workers {
		ranks[i].Worker = w
	}
	for _, phase := range r.Phases() {
		var times []float64
		for _, w := range r.Summary.Workers {
			if w.Usage != nil {
				times = append(times, timeIn(phase, w))
			}
		}
		if len(times) == 0 {
			continue
		}
		slices.Sort(times)
		median := times[(len(times)-1)/2]
		longest := max(times[len(times)-1], 1e-9)
		for i, w := range r.Summary.Workers {
			if w.Usage != nil {
				const noise = 0.5 // seconds
				seconds := timeIn(phase, w)
				cell := Cell{Phase: w.Usage.Phases[phase], Length: seconds / longest, Slow: seconds > 1.25*median+noise}
				ranks[i].Cells = append(ranks[i].Cells, cell)
			}
		}
	}
	return ranks
}

// timeIn returns the seconds by which workers are compared in a phase. While boosting, all wait for the slowest, so
// only the CPU time of each thread tells them apart.
func timeIn(phase string, w job.Worker) float64 {
	if phase == "boost" {
		return w.Usage.Phases[phase].CPUSeconds / float64(w.Threads)
	}
	return w.Usage.Phases[phase].Seconds
}
