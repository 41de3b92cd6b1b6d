// Package report makes the pages of --report. A page has no script, and loads nothing.
//
// Each kind of page is a type with a template of its own, which builds on those in shared.html.
package report

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"

	"github.com/xgbrun/xgbrun/job"
)

//go:embed *.html
var templates embed.FS

// render fills in the template in a file of this folder.
func render(file string, page any) ([]byte, error) {
	parsed, err := template.New(file).Funcs(template.FuncMap{
		"bytes":   func(n int64) string { return humanize.IBytes(uint64(n)) },
		"count":   humanize.Comma,
		"percent": func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
		"number":  number,
		"jobFile": jobFile,
	}).ParseFS(templates, file, "shared.html")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = parsed.Execute(&out, page)
	return out.Bytes(), err
}

// number writes a metric's value, or a dash if it has none.
func number(v float64) string {
	if !finite(v) {
		return "–"
	}
	return fmt.Sprintf("%#.5g", v)
}

// Origin is how a run was started, and what befell it.
type Origin struct {
	// Events has the restarts, resumptions and warnings.
	Events []job.Event
	// Command is the command line of the run, and Folder the folder in which it ran.
	Command []string
	Folder  string
}

// Repeat returns the lines for a shell that repeat the run.
func (o Origin) Repeat() string {
	if o.Folder == "" {
		return shellescape.QuoteCommand(o.Command)
	}
	return "cd " + shellescape.Quote(o.Folder) + "\n" + shellescape.QuoteCommand(o.Command)
}

// jobFile returns the job of a lineage, laid out for reading.
func jobFile(lineage *job.Lineage) (string, error) {
	// Decoding and encoding again writes the < and > of a filter as they are.
	var j any
	decoder := json.NewDecoder(bytes.NewReader(lineage.Job))
	decoder.UseNumber() // A float64 would change a large seed.
	if err := decoder.Decode(&j); err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(j)
	return text.String(), err
}
