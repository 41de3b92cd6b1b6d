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

// DryRun checks a job without training, as xgbrun.DryRun does.
type DryRun func(j job.Job, onEvent func(job.Event)) (*job.Preview, error)

// finding is the outcome of one check. It has a remedy if it failed.
type finding struct{ subject, detail, remedy string }

// write prints the finding. Further lines are indented under the first.
func (f finding) write(out io.Writer) {
	verdict, text := "ok  ", f.detail
	if f.failed() {
		verdict, text = "FAIL", f.detail+"\n"+f.remedy
	}
	_, _ = fmt.Fprintf(out, "%s  %s: %s\n", verdict, f.subject, strings.ReplaceAll(text, "\n", "\n      "))
}

func (f finding) failed() bool { return f.remedy != "" }

// Examine writes a line for each check, and returns how many failed.
func Examine(out io.Writer, j job.Job, dryRun DryRun) (failed int) {
	hosts := j.Cluster.Hosts
	if len(hosts) == 0 {
		hosts = []job.Host{{Address: "localhost", Slots: j.Cluster.Workers}}
	}
	const hostsAtOnce = 32
	byHost := make([][]finding, len(hosts))
	parallel.For(len(hosts), hostsAtOnce, func(i int) { byHost[i] = examineHost(j, hosts[i], dryRun) })

	show := func(f finding) {
		f.write(out)
		if f.failed() {
			failed++
		}
	}
	// The last check leaves out what has failed already: hosts that do not work, and data that some host cannot read.
	together := j
	together.Cluster.Hosts, together.Cluster.Workers = nil, 0
	for i, findings := range byHost {
		for _, f := range findings {
			show(f)
		}
		if !findings[0].failed() {
			together.Cluster.Hosts = append(together.Cluster.Hosts, hosts[i])
		}
		if len(findings) > 1 && findings[1].failed() {
			together.Data.Paths = nil
		}
	}
	if len(together.Cluster.Hosts) > 1 {
		show(examineTogether(together, dryRun))
	}
	return failed
}

func examineTogether(j job.Job, dryRun DryRun) finding {
	const remedy = "Give all hosts the same libxgboost and the same files, and open a range between them that you name with --ports."
	return check(fmt.Sprintf("%d hosts together", len(j.Cluster.Hosts)), j, dryRun, remedy, func(p *job.Preview) string {
		return fmt.Sprintf("all %d workers reach the tracker and their peers", len(p.Workers))
	})
}

// examineHost checks that a host can run workers. If it can and the job has data, a second finding is about that.
func examineHost(j job.Job, host job.Host, dryRun DryRun) []finding {
	j.Cluster.Hosts, j.Cluster.Workers = []job.Host{host}, 0
	withoutData := j
	withoutData.Data.Paths = nil
	route, _ := launch.RouteTo(host.Address)
	remedy := map[launch.Route]string{
		launch.Local: "A worker needs libxgboost: use the bundle of `make dist`, or set XGBRUN_LIBXGBOOST.",
		launch.SSH:   "`ssh " + host.Address + " true` must work without a prompt, and this machine must have libxgboost to copy there.",
		launch.Agent: "Run `xgbrun worker --listen` there, with libxgboost, this version of xgbrun and the same XGBRUN_SECRET, " +
			"and open its port.",
	}[route]
	findings := []finding{check(host.Address, withoutData, dryRun, remedy, func(p *job.Preview) string {
		return fmt.Sprintf("libxgboost %s; %d x %d threads on %s", p.Library, len(p.Workers), p.Workers[0].Threads, p.Workers[0].Host)
	})}
	if findings[0].failed() || len(j.Data.Paths) == 0 {
		return findings
	}
	return append(findings, check("data on "+host.Address, j, dryRun, "Put readable files at that path on this host, or correct --data.",
		func(p *job.Preview) string { return fmt.Sprintf("%d rows", p.Rows) }))
}

// check makes a dry run. describe words a success, and remedy is the advice for a failure.
func check(subject string, j job.Job, dryRun DryRun, remedy string, describe func(*job.Preview) string) finding {
	var warnings string
	preview, err := dryRun(j, func(e job.Event) {
		if e.Kind == job.EventWarning {
			warnings += "\nwarning: " + e.Message
		}
	})
	if err != nil {
		return finding{subject: subject, detail: err.Error(), remedy: remedy}
	}
	return finding{subject: subject, detail: describe(preview) + warnings}
}
