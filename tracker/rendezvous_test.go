package tracker

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"
)

// play checks a transcript. Each line is an event, "=>", and what the rendezvous makes of it:
//
//	join TASK FROM [TO]   a start command from an address and port, to an address of the tracker's
//	quit TASK             its connection ends
//	rank N                who holds a rank, and whom it is told to connect to
//	finish TASK RANK      a shutdown command
//	time-out              who is reported missing
//
// The addresses are only text: nothing is dialled.
func play(t *testing.T, config Config, transcript string) {
	t.Helper()
	r, err := newRendezvous(config)
	if err != nil {
		t.Fatal(err)
	}
	p := player{r, map[string]*arrival{}}
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		event, want, _ := strings.Cut(line, "=>")
		if got := p.step(strings.Fields(event)); got != strings.TrimSpace(want) {
			t.Fatalf("%s\n got: %s\nwant:%s", strings.TrimSpace(event), got, want)
		}
	}
}

type player struct {
	*rendezvous
	seated map[string]*arrival
}

func (p player) step(words []string) string {
	switch words[0] {
	case "time-out":
		return p.absentees()
	case "rank":
		rank, _ := strconv.Atoi(words[1])
		a := p.ranks[rank]
		return fmt.Sprintf("task %q, node %d, local %d; next is %d at %s port %d",
			a.ID, a.placement.NodeRank, a.placement.LocalRank, a.next.Rank, a.next.Host, a.next.Port)
	case "quit":
		p.withdraw(p.seated[words[1]])
		return fmt.Sprintf("%d seated", len(p.waiting))
	}
	member, err := p.identify(strings.Trim(words[1], `"`))
	if err != nil {
		return err.Error()
	}
	if words[0] == "finish" {
		switch rank, _ := strconv.Atoi(words[2]); {
		case !p.holds(member, rank):
			return "ignored"
		case p.leave(rank):
			return "all done"
		}
		return "noted"
	}
	from := netip.MustParseAddrPort(words[2])
	a := &arrival{Member: member, port: int(from.Port()), from: from.Addr(), to: netip.MustParseAddr(append(words, "192.0.2.1")[3])}
	if err := p.join(a); err != nil {
		return err.Error()
	}
	if p.seated[words[1]] = a; p.complete() {
		return "complete"
	}
	return "waits"
}

func TestRingKeepsANodeTogether(t *testing.T) {
	play(t, Config{Workers: 3}, `
		join 10@a 192.0.2.3:7010  => waits
		join 2@b  192.0.2.2:7002  => waits
		join 1@a  192.0.2.1:7001  => complete
		rank 0                    => task "1", node 0, local 0; next is 1 at 192.0.2.3 port 7010
		rank 1                    => task "10", node 0, local 1; next is 2 at 192.0.2.2 port 7002
		rank 2                    => task "2", node 1, local 0; next is 0 at 192.0.2.1 port 7001
		join 3@a  192.0.2.1:7003  => all 3 ranks are taken`)
}

func TestASeatIsFreedOnlyUntilTheGroupIsComplete(t *testing.T) {
	play(t, Config{Workers: 2}, `
		join 0 192.0.2.1:7000  => waits
		join 0 192.0.2.1:7001  => task "0" has arrived already
		join 1 192.0.2.2:0     => 0 is not a port
		quit 0                 => 0 seated
		join 1 192.0.2.2:7000  => waits
		join 0 192.0.2.1:7002  => complete
		quit 0                 => 2 seated
		rank 1                 => task "1", node 0, local 1; next is 0 at 192.0.2.1 port 7002`)
}

func TestWorkersWithoutIDsRankByWhereTheyListen(t *testing.T) {
	play(t, Config{Workers: 3}, `
		join "" 192.0.2.10:7000  => waits
		join "" 192.0.2.9:7001   => waits
		join "" 192.0.2.9:7000   => complete
		rank 0                   => task "", node 0, local 0; next is 1 at 192.0.2.9 port 7001
		rank 1                   => task "", node 0, local 1; next is 2 at 192.0.2.10 port 7000`)
}

func TestOtherMachinesAreNeverSentToLoopback(t *testing.T) {
	play(t, Config{Workers: 2}, `
		join 0 [::1]:7000         ::1          => waits
		join 1 [2001:db8::2]:7001 2001:db8::1  => complete
		rank 1  => task "1", node 0, local 1; next is 0 at 2001:db8::1 port 7000`)
}

func TestOnlyMembersWithTheSecretJoin(t *testing.T) {
	play(t, Config{Secret: "s3", Members: []Member{{ID: "0", Node: "a", Address: "outside-a"}, {ID: "1", Node: "b"}}}, `
		join 0      192.0.2.1:7000  => its task id does not start with the secret and a colon
		join s3     192.0.2.1:7000  => its task id does not start with the secret and a colon
		join s33:0  192.0.2.1:7000  => its task id does not start with the secret and a colon
		join s3:2   192.0.2.1:7000  => task "2" is not in this group
		time-out                    => missing: task 0 on a, 1 on b
		join s3:0   192.0.2.1:7000  => waits
		time-out                    => missing: task 1 on b
		join s3:1   192.0.2.2:7001  => complete
		rank 1                      => task "1", node 1, local 0; next is 0 at outside-a port 7000`)
}

func TestOnlyARanksHolderFinishesIt(t *testing.T) {
	play(t, Config{Workers: 2}, `
		join a 192.0.2.1:7000  => waits
		finish a 0             => ignored
		join b 192.0.2.1:7001  => complete
		finish a 1             => ignored
		finish a -1            => ignored
		finish a 2             => ignored
		finish a 0             => noted
		finish a 0             => noted
		finish b 1             => all done`)
}

func TestAbsenteesAreNamedAsFarAsTheyAreKnown(t *testing.T) {
	play(t, Config{Workers: 12}, `
		join 3 192.0.2.1:7000    => waits
		time-out                 => missing: task 0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11
		join pod 192.0.2.2:7000  => waits
		time-out                 => present: task "3" from 192.0.2.1, "pod" from 192.0.2.2`)

	r, err := newRendezvous(Config{Workers: 1000})
	if err != nil {
		t.Fatal(err)
	}
	if got := r.absentees(); !strings.HasSuffix(got, " 30, 31 and 968 more") {
		t.Errorf("a long list reads %q", got)
	}
}
