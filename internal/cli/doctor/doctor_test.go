package doctor

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

// pretend is a dry run that reaches no host. Each behaves as its name says.
func pretend(j job.Job, onEvent func(job.Event)) (*job.Preview, error) {
	preview := &job.Preview{Library: "3.4.2", Rows: 10}
	for _, host := range j.Cluster.Hosts {
		name, _, _ := strings.Cut(host.Address, ":")
		switch {
		case name == "gone":
			return nil, errors.New("no answer")
		case name == "fenced" && len(j.Data.Paths) > 0:
			return nil, errors.New("outside --data-root")
		case name == "walled" && len(j.Cluster.Hosts) > 1:
			return nil, errors.New("no route")
		case name == "odd":
			onEvent(job.Event{Kind: job.EventWorker, Message: "not for the doctor"})
			onEvent(job.Event{Kind: job.EventWarning, Message: "slow disk"})
		}
		for range max(host.Slots, 1) {
			worker := job.Worker{Placement: job.Placement{Host: name}, Threads: 4}
			preview.Workers = append(preview.Workers, job.PreviewWorker{Worker: worker})
		}
	}
	return preview, nil
}

func onHosts(paths []string, addresses ...string) job.Job {
	j := job.Job{Data: job.Data{Paths: paths}}
	for _, address := range addresses {
		j.Cluster.Hosts = append(j.Cluster.Hosts, job.Host{Address: address})
	}
	return j
}

func TestAFailureIsNarrowedDown(t *testing.T) {
	data := []string{"data"}
	for name, c := range map[string]struct {
		job    job.Job
		failed int
		want   string
	}{
		"local workers": {job.Job{Cluster: job.Cluster{Workers: 3}}, 0, `
ok    localhost: libxgboost 3.4.2; 3 x 4 threads on localhost
`},
		"a warning": {onHosts(nil, "odd"), 0, `
ok    odd: libxgboost 3.4.2; 1 x 4 threads on odd
      warning: slow disk
`},
		"all is well": {onHosts(data, "a:1", "b"), 0, `
ok    a:1: libxgboost 3.4.2; 1 x 4 threads on a
ok    data on a:1: 10 rows
ok    b: libxgboost 3.4.2; 1 x 4 threads on b
ok    data on b: 10 rows
ok    2 hosts together: all 2 workers reach the tracker and their peers
`},
		"the rest are still tried together": {onHosts(data, "a:1", "fenced:1", "gone:1"), 2, `
ok    a:1: libxgboost 3.4.2; 1 x 4 threads on a
ok    data on a:1: 10 rows
ok    fenced:1: libxgboost 3.4.2; 1 x 4 threads on fenced
FAIL  data on fenced:1: outside --data-root
      Put readable files at that path on this host, or correct --data.
FAIL  gone:1: no answer
      Run 'xgbrun worker --listen' there, with libxgboost, this version of xgbrun and the same XGBRUN_SECRET, and open its port.
ok    2 hosts together: all 2 workers reach the tracker and their peers
`},
		"ssh has a remedy of its own": {onHosts(nil, "gone"), 1, `
FAIL  gone: no answer
      'ssh gone true' must work without a prompt, and this machine must have libxgboost to copy there.
`},
		"hosts that work only alone": {onHosts(nil, "a", "walled"), 1, `
ok    a: libxgboost 3.4.2; 1 x 4 threads on a
ok    walled: libxgboost 3.4.2; 1 x 4 threads on walled
FAIL  2 hosts together: no route
      Give all hosts the same libxgboost and the same files, and open a range between them that you name with --ports.
`},
	} {
		var out strings.Builder
		failed := Examine(&out, c.job, pretend)
		want := strings.ReplaceAll(c.want[1:], "'", "`") // A raw string cannot hold backquotes.
		if diff := cmp.Diff(want, out.String()); diff != "" || failed != c.failed {
			t.Errorf("%s: %d checks failed, want %d (-want +got):\n%s", name, failed, c.failed, diff)
		}
	}
}
