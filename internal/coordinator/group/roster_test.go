package group

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

var firstSeat = protocol.Seat{Version: "1.0", Node: "node-a", Job: "digest"}

// groupOf returns a group that nobody has joined. With a seat, it is under a scheduler.
func groupOf(seat *protocol.Seat, nodes ...string) *Group {
	order := protocol.Order{Seat: seat, Cluster: job.Cluster{JoinTimeout: time.Minute}}
	return New(context.Background(), Config{Order: order, Nodes: nodes})
}

func expectError(t *testing.T, err error, kind job.ErrorKind, want string) {
	t.Helper()
	typed, _ := err.(*job.Error) //nolint:errorlint // It must not be wrapped.
	if typed == nil || typed.Kind != kind || typed.Error() != want {
		t.Errorf("got %#v, want the %s error: %s", err, kind, want)
	}
}

func TestAWorkerOfAnotherJobIsTurnedAway(t *testing.T) {
	for _, c := range []struct {
		first *protocol.Seat
		join  protocol.Join
		kind  job.ErrorKind
		want  string
	}{
		{nil, protocol.Join{Index: 1, Seat: &firstSeat}, job.ErrorFailed, "what listens there is another job"},
		{&firstSeat, protocol.Join{Index: 1}, job.ErrorFailed, "what listens there is another job"},
		{
			&firstSeat, protocol.Join{Index: 1, Seat: &protocol.Seat{Version: "2.0", Job: "other"}},
			job.ErrorFailed, "rank 1 runs xgbrun 2.0, but rank 0 runs 1.0; use one version everywhere",
		},
		{
			&firstSeat, protocol.Join{Index: 1, Seat: &protocol.Seat{Version: "1.0", Job: "other"}}, job.ErrorInput,
			"rank 1 was given another job than rank 0 on node-a; all ranks need the same options, and each job its own tracker port",
		},
		{&firstSeat, protocol.Join{Index: 2, Seat: &firstSeat}, job.ErrorInput, "rank 2 is not in this group"},
		{nil, protocol.Join{Index: -1}, job.ErrorInput, "rank -1 is not in this group"},
	} {
		expectError(t, groupOf(c.first, "", "").checkJoin(c.join), c.kind, c.want)
	}
}

func TestARankCanJoinAgainOnlyOnceItsEarlierProcessIsGone(t *testing.T) {
	g := groupOf(&firstSeat, "", "")
	join := protocol.Join{Index: 1, Seat: &firstSeat}
	stream, _ := net.Pipe()
	g.joined[1] = &Member{conn: wire.New(stream)}
	expectError(t, g.checkJoin(join), job.ErrorInput, "another process has joined as rank 1 already")
	g.joined[1].conn.Close()
	if refusal := g.checkJoin(join); refusal != nil {
		t.Error(refusal)
	}
}

func TestMissingWorkersAreNamed(t *testing.T) {
	const rest = " did not reach the first worker, on node-a, within 1m0s (--join-timeout)"
	g := groupOf(nil, "node-a", "node-b", "node-a") // The workers of a node get adjacent ranks.
	g.joined[0] = &Member{}
	expectError(t, g.missingWorkers(), job.ErrorLost, "rank 2 on node-b, rank 1 on node-a"+rest)

	g = groupOf(&firstSeat, "", "", "")
	g.joined[0] = &Member{}
	expectError(t, g.missingWorkers(), job.ErrorLost, "rank 1, rank 2"+rest)

	many := groupOf(&firstSeat, make([]string, 100)...).missingWorkers().Error()
	if !strings.HasSuffix(many, "rank 30, rank 31, and 68 more"+rest) {
		t.Errorf("got: %s", many)
	}
}

func TestRanksUnderASchedulerDescribeThemselves(t *testing.T) {
	var joined []*Member
	for _, seat := range []protocol.Seat{{Node: "a", Disk: "x"}, {Node: "b", Disk: "y", Cores: 3}, {Node: "c", Disk: "x"}} {
		joined = append(joined, &Member{Join: protocol.Join{Seat: &seat}})
	}
	nodes := groupOf(&firstSeat, "", "", "").roster.identify(joined)
	var disks, threads []int
	for _, m := range joined {
		disks = append(disks, m.HostIndex)
		threads = append(threads, m.fixedThreads)
	}
	if !slices.Equal(nodes, []string{"a", "b", "c"}) || !slices.Equal(disks, []int{0, 1, 0}) || !slices.Equal(threads, []int{0, 3, 0}) {
		t.Errorf("got the nodes %q, the disks %v and the threads %v", nodes, disks, threads)
	}
}
