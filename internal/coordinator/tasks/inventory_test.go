package tasks

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

var localData = job.Cluster{LocalData: true}

// seeing returns a script in which each rank has one of the views.
func seeing(views ...protocol.OpenReply) script {
	return func(rank int, request any) any {
		if _, lists := request.(protocol.ListRequest); lists {
			return protocol.ListReply{}
		}
		if _, skims := request.(protocol.SkimRequest); skims {
			return protocol.SkimReply{}
		}
		view := views[rank]
		view.Checksum = fmt.Sprint(view.Sets)
		if request.(protocol.OpenRequest).ChecksumOnly {
			view.Sets = nil
		}
		return view
	}
}

func viewOf(files ...protocol.Partition) protocol.OpenReply {
	return protocol.OpenReply{Sets: []protocol.Listing{{Partitions: files, Layout: columnsOf("x", "y")}}}
}

var (
	fileA = protocol.Partition{Name: "a.parquet", Digest: "1", Rows: 10}
	fileB = protocol.Partition{Name: "b.parquet", Digest: "2", Rows: 5}
)

func TestWorkersMustSeeTheSameFiles(t *testing.T) {
	const advice = "; all workers must see the same files, unless --local-data says that each host has its own"
	rewritten := protocol.Partition{Name: "b.parquet", Digest: "3", Rows: 5}
	for want, views := range map[string][]protocol.OpenReply{
		"b.parquet: rank 0 on a sees this file, but rank 1 on b does not":            {viewOf(fileA, fileB), viewOf(fileA)},
		"b.parquet: rank 1 on b sees this file, but rank 0 on a does not":            {viewOf(fileA), viewOf(fileA, fileB)},
		"b.parquet: rank 0 on a and rank 1 on b see different files under this name": {viewOf(fileB), viewOf(rewritten)},
	} {
		_, err := takeInventory(assemble(t, job.Cluster{}, []string{"a", "b"}, seeing(views...)).Group, protocol.Train{})
		expectRefusal(t, err, want+advice)
	}
}

func TestOneWorkerOnEachDiskSendsTheListings(t *testing.T) {
	for _, c := range []struct {
		cluster job.Cluster
		want    []int
	}{
		{job.Cluster{}, []int{1, 0, 0, 0}},
		{localData, []int{1, 0, 1, 0}},
	} {
		sent := make([]int, 4)
		answer := seeing(slices.Repeat([]protocol.OpenReply{viewOf(fileA)}, 4)...)
		g := assemble(t, c.cluster, []string{"a", "a", "b", "b"}, func(rank int, request any) any {
			reply := answer(rank, request)
			if view, ok := reply.(protocol.OpenReply); ok {
				sent[rank] += len(view.Sets)
			}
			return reply
		})
		_, err := takeInventory(g.Group, protocol.Train{})
		succeed(t, err)
		expectEqual(t, sent, c.want)
	}
}

func TestAnUnreadableFileNamesItsHostUnlessAllHostsAgree(t *testing.T) {
	missing := protocol.OpenReply{Err: fault.File("a.parquet", "", "there is no such file")}
	denied := protocol.OpenReply{Err: fault.File("a.parquet", "", "permission denied")}
	for want, views := range map[string][]protocol.OpenReply{
		"a.parquet: there is no such file":        {missing, missing},
		"a.parquet: there is no such file (on b)": {viewOf(fileA), missing},
		"a.parquet: permission denied (on a)":     {denied, missing},
	} {
		_, err := takeInventory(assemble(t, job.Cluster{}, []string{"a", "b"}, seeing(views...)).Group, protocol.Train{})
		expectRefusal(t, err, want)
	}
}

func TestLocalDataMakesAPoolOfEachHost(t *testing.T) {
	g := assemble(t, localData, []string{"a", "a", "b"}, seeing(viewOf(fileA), viewOf(fileA), viewOf(fileB)))
	inv, err := takeInventory(g.Group, protocol.Train{})
	succeed(t, err)
	var pools []string
	for _, p := range inv.pools {
		pools = append(pools, fmt.Sprint(p.members, p.sizes(0)))
	}
	expectEqual(t, pools, []string{"[rank 0 on a rank 1 on a] [10]", "[rank 2 on b] [5]"})
	expectEqual(t, inv.rows(0), int64(15))
	expectEqual(t, g.messages(job.EventWarning), []string{})
}

func TestHostsThatHoldTheSameFilesGetOneWarning(t *testing.T) {
	g := assemble(t, localData, []string{"a", "b"}, seeing(viewOf(fileA, fileB), viewOf(fileA, fileB)))
	_, err := takeInventory(g.Group, protocol.Train{})
	succeed(t, err)
	expectEqual(t, g.messages(job.EventWarning), []string{"rank 0 on a and rank 1 on b seem to hold the same a.parquet, " +
		"so its rows count twice; if the hosts share their files, leave out --local-data"})
}

func TestThePoolsWithoutRowsHaveNoSayInTheColumns(t *testing.T) {
	empty := pool{sets: []protocol.Listing{{Layout: columnsOf("guessed")}}}
	full := pool{sets: []protocol.Listing{listing("data", 3)}}
	if got := mergeLayouts([]pool{empty, full}, 0).Columns; len(got) != 2 || got[0].Name != "x" {
		t.Errorf("beside a pool with rows: got %+v", got)
	}
	if got := mergeLayouts([]pool{empty}, 0).Columns; len(got) != 1 || got[0].Name != "guessed" {
		t.Errorf("without any rows: got %+v", got)
	}
}

func TestWorkersDivideTheSkimmingOfEachDiskAndShareWhatTheyFind(t *testing.T) {
	for _, c := range []struct {
		cluster job.Cluster
		want    []string
	}{
		{job.Cluster{}, slices.Repeat([]string{"[0 of 3 by 0 1 of 3 by 1 2 of 3 by 2]"}, 3)},
		{localData, []string{"[0 of 2 by 0 1 of 2 by 1]", "[0 of 2 by 0 1 of 2 by 1]", "[0 of 1 by 2]"}},
	} {
		got := make([]string, 3)
		g := assemble(t, c.cluster, []string{"a", "a", "b"}, func(rank int, request any) any {
			if _, lists := request.(protocol.ListRequest); lists {
				return protocol.ListReply{}
			}
			if skim, ok := request.(protocol.SkimRequest); ok {
				return protocol.SkimReply{Files: map[string][]byte{fmt.Sprintf("%d of %d by %d", skim.Part, skim.Parts, rank): nil}}
			}
			got[rank] = fmt.Sprint(slices.Sorted(maps.Keys(request.(protocol.OpenRequest).Skimmed)))
			return viewOf()
		})
		_, err := takeInventory(g.Group, protocol.Train{})
		succeed(t, err)
		expectEqual(t, got, c.want)
	}
}
