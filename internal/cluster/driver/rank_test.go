package driver

import (
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func secondOfTwo() OneRank {
	return OneRank{Rank: job.Rank{Index: 1, WorldSize: 2, Tracker: "node-a:9091", Node: "node-b", Advertise: "192.0.2.2"}}
}

func TestARankIsOneLocalWorkerThatIsNeverRestarted(t *testing.T) {
	expectEqual(t, completed(t, secondOfTwo(), job.Cluster{MaxRestarts: new(5), MinWorkers: 2}), job.Cluster{
		Workers: 1, Hosts: []job.Host{{Address: "localhost", Slots: 1, Node: "node-b", Advertise: "192.0.2.2"}},
		MaxRestarts: new(0), MinWorkers: 1, HeartbeatTimeout: 10 * time.Second, JoinTimeout: 5 * time.Minute,
		ReadTimeout: 5 * time.Minute, Ring: job.RingTLS,
	})
}

func TestBadRanksAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*OneRank, *job.Cluster){
		"the scheduler starts the ranks, so --workers and --hosts do not apply": func(_ *OneRank, c *job.Cluster) { c.Workers = 2 },

		"the world size must be between 1 and 65536, not 0":        func(r *OneRank, _ *job.Cluster) { r.WorldSize = 0 },
		"the world size must be between 1 and 65536, not 65537":    func(r *OneRank, _ *job.Cluster) { r.WorldSize = 65537 },
		"rank 2 is not in a group of 2, whose ranks count from 0":  func(r *OneRank, _ *job.Cluster) { r.Index = 2 },
		"rank -1 is not in a group of 2, whose ranks count from 0": func(r *OneRank, _ *job.Cluster) { r.Index = -1 },
		`the tracker's address must be HOST:PORT, not "a"`:         func(r *OneRank, _ *job.Cluster) { r.Tracker = "a" },
		`the tracker's address must be HOST:PORT, not "a:0"`:       func(r *OneRank, _ *job.Cluster) { r.Tracker = "a:0" },
		`the tracker's address must be HOST:PORT, not "a:65536"`:   func(r *OneRank, _ *job.Cluster) { r.Tracker = "a:65536" },
		"a rank's cores must be between 1 and 4096":                func(r *OneRank, _ *job.Cluster) { r.Cores = -1 },
		"--threads must be between 1 and 4096":                     func(_ *OneRank, c *job.Cluster) { c.Threads = -1 },
	} {
		rank := secondOfTwo()
		var c job.Cluster
		spoil(&rank, &c)
		_, err := rank.Complete(c)
		expectRefusal(t, err, want)
	}
}

func TestOnlyADriverOfAllWorkersRunsEveryFunction(t *testing.T) {
	expectRefusal(t, OneRank{}.RequireAllWorkers("Exec"), "Exec cannot run as a Rank")
	if err := (AllWorkers{}).RequireAllWorkers("Exec"); err != nil {
		t.Error(err)
	}
}

func TestARankSaysWhichSchedulerPlacedIt(t *testing.T) {
	var messages []string
	emit := func(event job.Event) { messages = append(messages, event.Message) }
	rank := secondOfTwo()
	rank.Introduce(emit)
	rank.Scheduler = "Slurm"
	rank.Introduce(emit)
	expectEqual(t, messages, []string{"rank 1 of 2, from Slurm; the tracker is at node-a:9091"})
}

func TestRanksAreOfOneJobIfTheyDifferOnlyInWhatIsTheirOwn(t *testing.T) {
	seatOf := func(change func(*OneRank, *Config)) *protocol.Seat {
		rank, config := secondOfTwo(), Config{Identity: "train"}
		change(&rank, &config)
		seat, err := rank.seat(&driver{Config: config})
		if err != nil {
			t.Fatal(err)
		}
		return seat
	}
	usual := seatOf(func(*OneRank, *Config) {})
	other := seatOf(func(r *OneRank, c *Config) {
		r.Rank = job.Rank{WorldSize: 2, Node: "node-a", Cores: 2}
		c.Cluster.Threads = 3
	})
	if other.Job != usual.Job || other.Node != "node-a" || other.Cores != 3 || other.Disk != usual.Disk {
		t.Errorf("got %+v beside %+v", other, usual)
	}
	if seat := seatOf(func(r *OneRank, _ *Config) { r.OwnRows = true }); seat.Disk != "1" {
		t.Errorf("a rank with rows of its own has the disk %q, want its index", seat.Disk)
	}

	for name, change := range map[string]func(*OneRank, *Config){
		"world size":        func(r *OneRank, _ *Config) { r.WorldSize = 3 },
		"own rows":          func(r *OneRank, _ *Config) { r.OwnRows = true },
		"local data":        func(_ *OneRank, c *Config) { c.Cluster.LocalData = true },
		"heartbeat timeout": func(_ *OneRank, c *Config) { c.Cluster.HeartbeatTimeout = time.Hour },
		"identity":          func(_ *OneRank, c *Config) { c.Identity = "predict" },
	} {
		if seatOf(change).Job == usual.Job {
			t.Errorf("ranks that differ in their %s count as one job", name)
		}
	}
}
