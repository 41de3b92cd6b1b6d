package driver

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	typed, ok := errors.AsType[*job.Error](err)
	if !ok || typed.Kind != job.ErrorInput || typed.Message != want {
		t.Errorf("got %v, want the input error: %s", err, want)
	}
}

func completed(t *testing.T, mode Mode, c job.Cluster) job.Cluster {
	t.Helper()
	c, err := mode.Complete(c)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAnEmptyClusterIsOneLocalWorker(t *testing.T) {
	expectEqual(t, completed(t, AllWorkers{}, job.Cluster{}), job.Cluster{
		Workers: 1, Hosts: []job.Host{{Address: "localhost", Slots: 1, Bind: "127.0.0.1"}},
		HeartbeatTimeout: 10 * time.Second, JoinTimeout: 30 * time.Second, ReadTimeout: 5 * time.Minute, Ring: job.RingTLS,
	})
}

func TestCompletingKeepsWhatIsSetAndCountsTheSlots(t *testing.T) {
	given := job.Cluster{
		Hosts:       []job.Host{{Address: "localhost"}, {Address: "node-b", Slots: 3}},
		MaxRestarts: new(0), MinWorkers: 4, HeartbeatTimeout: time.Second, JoinTimeout: time.Minute,
		ReadTimeout: time.Hour, WaitForHosts: time.Hour, Ring: job.RingPlain,
	}
	want := given
	want.Workers = 4
	want.Hosts = []job.Host{{Address: "localhost", Slots: 1}, {Address: "node-b", Slots: 3}}
	expectEqual(t, completed(t, AllWorkers{}, given), want)
	if given.Hosts[0].Slots != 0 {
		t.Error("the caller's worker list was changed")
	}
}

func TestLocalWorkersListenOnLoopbackUnlessToldOtherwise(t *testing.T) {
	for _, c := range []struct {
		cluster job.Cluster
		bind    string
		remote  bool
	}{
		{job.Cluster{Workers: 3}, "127.0.0.1", false},
		{job.Cluster{Workers: 3, Interface: "eth0"}, "", false},
		{job.Cluster{Hosts: []job.Host{{Address: "localhost", Bind: "::1"}}}, "::1", false},
		{job.Cluster{Hosts: []job.Host{{Address: "localhost:7070"}}}, "", true},
	} {
		got := completed(t, AllWorkers{}, c.cluster)
		if got.Hosts[0].Bind != c.bind || Remote(got) != c.remote {
			t.Errorf("%+v: it binds to %q, and Remote is %v", c.cluster, got.Hosts[0].Bind, Remote(got))
		}
	}
}

func TestBadClustersAreRefused(t *testing.T) {
	hosts := func(list ...job.Host) job.Cluster { return job.Cluster{Hosts: list} }
	ports := func(first, last int) job.Cluster { return job.Cluster{Ports: job.PortRange{First: first, Last: last}} }
	for want, clusters := range map[string][]job.Cluster{
		"give --workers or --hosts, not both; slots=N in the worker list runs several workers on a host": {
			{Workers: 2, Hosts: []job.Host{{Address: "a"}}},
		},
		"--max-restarts, --min-workers, --join-timeout and --memory must not be negative": {
			{MaxRestarts: new(-1)}, {MinWorkers: -1}, {JoinTimeout: -1}, {Memory: -1},
		},
		"host a: slots must be between 1 and 1024, and cores at least 1": {
			hosts(job.Host{Address: "a", Slots: -1}), hosts(job.Host{Address: "a", Slots: 1025}), hosts(job.Host{Address: "a", Cores: -1}),
		},
		"--workers must be between 1 and 1024":                   {{Workers: -1}, {Workers: 1025}},
		"--threads must be between 1 and 4096":                   {{Threads: -1}, {Threads: 4097}},
		`--storage must be memory, disk or external, not "tape"`: {{Storage: "tape"}},
		"--heartbeat-timeout must be at least 100ms":             {{HeartbeatTimeout: 99 * time.Millisecond}, {HeartbeatTimeout: -1}},
		"--ports must be a range within 1-65535":                 {ports(0, 10), ports(10, 9), ports(1, 65536)},
		"--min-workers is 3, but there are only 2 workers":       {{Workers: 2, MinWorkers: 3}},
		`"" is not the name or address of a host`:                {hosts(job.Host{})},
		`"-v" is not the name or address of a host`:              {hosts(job.Host{Address: "-v"})},
		`"a b" is not the name or address of a host`:             {hosts(job.Host{Address: "a b"})},
		`"a\n" is not the name or address of a host`:             {hosts(job.Host{Address: "a\n"})},
		"host a is listed twice; use slots":                      {hosts(job.Host{Address: "a"}, job.Host{Address: "a"})},
		"host a: bind=eth0 is not an IP address":                 {hosts(job.Host{Address: "a", Bind: "eth0"})},
	} {
		for _, c := range clusters {
			_, err := AllWorkers{}.Complete(c)
			expectRefusal(t, err, want)
		}
	}
}
