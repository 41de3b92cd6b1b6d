package tracker

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/xgbrun/xgbrun/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestThirtyTwoAddressesOnFourNodesInAnyOrder(t *testing.T) {
	// IDs go round the nodes, and the nodes' names sort the other way.
	nodes := []string{"west", "south", "north", "east"}
	members, want := make([]Member, 32), map[string]job.Placement{}
	for i := range members {
		members[i] = Member{ID: strconv.Itoa(i), Node: nodes[i%4], Address: fmt.Sprintf("pod-%d", i)}
		want[members[i].ID] = job.Placement{Rank: i%4*8 + i/4, LocalRank: i / 4, NodeRank: i % 4, WorldSize: 32, Host: nodes[i%4]}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		got := map[string]job.Placement{}
		for i, placement := range Place(members) {
			got[members[i].ID] = placement
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("placements (-want +got):\n%s", diff)
		}
	}
}

func TestNumericIDsRankAsNumbers(t *testing.T) {
	var got []int
	for _, placement := range Place([]Member{{ID: "10"}, {ID: "2"}, {ID: "task-10"}, {ID: "1"}, {ID: "task-9"}, {ID: "100"}}) {
		got = append(got, placement.Rank)
	}
	if diff := cmp.Diff([]int{2, 1, 5, 0, 4, 3}, got); diff != "" {
		t.Errorf("ranks (-want +got):\n%s", diff)
	}
}
