// Package doctor finds what would keep a job from running. It narrows a failure down
// by dry runs: of each host alone, of each with the data, and then of all together.
package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/job"
)

// DryRun is xgbrun.DryRun.
type DryRun func(j job.Job, onEvent func(job.Event)) (*job.Preview, error)

// finding is the outcome of one check. It has a remedy if it failed.
type finding struct{ subject, detail, remedy string }

// Examine writes a line for each check, and returns how many failed.
func Examine(out io.Writer, j job.Job, dryRun DryRun) (failed int) {
	hosts := j.Cluster.Hosts
	if len(hosts) == 0 {
		hosts = []job.Host{{Address: "localhost", Slots: j.Cluster.Workers}}
	}
	alone, well := make([][]finding, len(hosts)), j
	const atOnce = 32
	parallel.For(len(hosts), atOnce, func(i int) { alone[i] = examineHost(j, hosts[i], dryRun) })

	show := func(f finding) {
		verdict := "ok  "
		if f.remedy != "" {
			verdict, f.detail = "FAIL", f.detail+"\n"+f.remedy
			failed++
		}
		_, _ = fmt.Fprintf(out, "%s  %s: %s\n", verdict, f.subject, strings.ReplaceAll(f.detail, "\n", "\n      "))
	}
	well.Cluster.Hosts, well.Cluster.Workers = nil, 0
	for i, findings := range alone {
		for _, f := range findings {
			if show(f); f.remedy != "" && len(findings) > 1 {
				well.Data.Paths = nil
			}
		}
		if findings[0].remedy == "" {
			well.Cluster.Hosts = append(well.Cluster.Hosts, hosts[i])
		}
	}
	if n := len(well.Cluster.Hosts); n > 1 {
		show(check(fmt.Sprintf("%d hosts together", n), well, dryRun,
			"Give all hosts the same libxgboost and the same files, and open a range between them that you name with --ports.",
			func(p *job.Preview) string {
				return fmt.Sprintf("all %d workers reach the tracker and their peers", len(p.Workers))
			}))
	}
	return failed
}

func examineHost(j job.Job, host job.Host, dryRun DryRun) []finding {
	j.Cluster.Hosts, j.Cluster.Workers = []job.Host{host}, 0
	bare := j
	bare.Data.Paths = nil
	route, _ := launch.RouteTo(host.Address)
	remedy := map[launch.Route]string{
		launch.Local: "A worker needs libxgboost: use the bundle of `make dist`, or set XGBRUN_LIBXGBOOST.",
		launch.SSH:   "`ssh " + host.Address + " true` must work without a prompt, and this machine must have libxgboost to copy there.",
		launch.Agent: "Run `xgbrun worker --listen` there, with libxgboost, this version of xgbrun and the same XGBRUN_SECRET, and open its port.",
	}[route]
	findings := []finding{check(host.Address, bare, dryRun, remedy, func(p *job.Preview) string {
		return fmt.Sprintf("libxgboost %s; %d x %d threads on %s", p.Library, len(p.Workers), p.Workers[0].Threads, p.Workers[0].Host)
	})}
	if findings[0].remedy != "" || len(j.Data.Paths) == 0 {
		return findings
	}
	return append(findings, check("data on "+host.Address, j, dryRun, "Put readable files at that path on this host, or correct --data.",
		func(p *job.Preview) string { return fmt.Sprintf("%d rows", p.Rows) }))
}

func check(subject string, j job.Job, dryRun DryRun, remedy string, describe func(*job.Preview) string) finding {
	var warnings string
	preview, err := dryRun(j, func(e job.Event) {
		if e.Kind == job.EventWarning {
			warnings += "\nwarning: " + e.Message
		}
	})
	if err != nil {
		return finding{subject, err.Error(), remedy}
	}
	return finding{subject, describe(preview) + warnings, ""}
}
