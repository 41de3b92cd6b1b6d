package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// inventory is the data that the workers see.
type inventory struct {
	// pools is in the order of their rows.
	pools []pool
	// layouts has the columns of the training set, and of each validation set that has partitions of its own.
	layouts []layout.Layout
}

func (inv inventory) rows(set int) int64 {
	var rows int64
	for _, p := range inv.pools {
		rows += p.rows(set)
	}
	return rows
}

// textPerRow returns how many bytes of text a row of a set has in some columns, on average.
func (inv inventory) textPerRow(set int, columns []string) int64 {
	var bytes int64
	for _, p := range inv.pools {
		for _, name := range columns {
			bytes += p.sets[set].TextBytes[name]
		}
	}
	return bytes / max(inv.rows(set), 1)
}

// pool is the workers that see the same files: all of them, unless data is local to each host.
type pool struct {
	members []*group.Member
	sets    []protocol.Listing
}

// sizes returns the rows of each partition of a set.
func (p pool) sizes(set int) []int64 {
	sizes := make([]int64, len(p.sets[set].Partitions))
	for i, file := range p.sets[set].Partitions {
		sizes[i] = file.Rows
	}
	return sizes
}

func (p pool) rows(set int) int64 {
	var rows int64
	for _, n := range p.sizes(set) {
		rows += n
	}
	return rows
}

// takeInventory has every worker open the job's sets, and checks that they agree on what is there.
// task gives the names of the validation sets, and any checkpoint. A job that has neither may pass the zero value.
func takeInventory(g *group.Group, task protocol.Train) (inv inventory, err error) {
	pins, err := pinFiles(g, versionsToResume(task))
	if err != nil {
		return inv, err
	}
	skimmed, err := skim(g)
	if err != nil {
		return inv, err
	}
	counts, err := count(g, skimmed)
	if err != nil {
		return inv, err
	}
	views, err := openSets(g, skimmed, counts)
	if err != nil {
		return inv, err
	}
	errs := make([]*job.Error, len(views))
	for i, view := range views {
		errs[i] = view.Err
	}
	if err := firstUnreadable(g.Members(), errs); err != nil {
		return inv, err
	}
	if inv.pools, err = formPools(g, views); err != nil {
		return inv, err
	}
	for _, p := range inv.pools {
		if err := checkUnchanged(g, p, pins[diskOf(g, p.members[0])]); err != nil {
			return inv, err
		}
	}
	for set := range views[0].Sets {
		warnOfCopies(g, inv.pools, set)
		inv.layouts = append(inv.layouts, mergeLayouts(inv.pools, set))
	}
	g.SetInputs(inv.inputs(task.Job.Valid))
	return inv, checkVersions(g, inv)
}

// diskOf returns a number that is the same for workers that see the same files.
func diskOf(g *group.Group, m *group.Member) int {
	if g.Cluster().LocalData {
		return m.HostIndex
	}
	return 0
}

// firstOnEachDisk returns the lowest rank on each disk.
func firstOnEachDisk(g *group.Group) map[int]int {
	first := map[int]int{}
	for i, m := range slices.Backward(g.Members()) {
		first[diskOf(g, m)] = i
	}
	return first
}

// firstUnreadable returns the error of the lowest rank that has one with the sets.
// It names the host only if the problem is not the same everywhere.
func firstUnreadable(members []*group.Member, errs []*job.Error) error {
	i := slices.IndexFunc(errs, func(err *job.Error) bool { return err != nil })
	if i < 0 {
		return nil
	}
	m, err := members[i], errs[i]
	if slices.ContainsFunc(errs, func(other *job.Error) bool { return other == nil || *other != *err }) {
		err.Message += " (on " + m.Host + ")"
	}
	return fault.At(err, m.Rank, m.Host)
}

// formPools groups the members by disk, and checks that those of one disk do see the same files.
func formPools(g *group.Group, views []protocol.OpenReply) ([]pool, error) {
	var pools []pool
	poolOfDisk := map[int]int{}
	for i, m := range g.Members() {
		at, known := poolOfDisk[diskOf(g, m)]
		if !known {
			poolOfDisk[diskOf(g, m)] = len(pools)
			pools = append(pools, pool{members: []*group.Member{m}, sets: views[i].Sets})
			continue
		}
		p := &pools[at]
		for set, listing := range p.sets {
			if err := compareFiles(p.members[0], listing.Partitions, m, views[i].Sets[set].Partitions); err != nil {
				return nil, err
			}
		}
		p.members = append(p.members, m)
	}
	slices.SortStableFunc(pools, func(a, b pool) int { return a.members[0].HostIndex - b.members[0].HostIndex })
	return pools, nil
}

// compareFiles returns an error if two members that should see the same files do not.
func compareFiles(a *group.Member, filesOfA []protocol.Partition, b *group.Member, filesOfB []protocol.Partition) error {
	if slices.Equal(filesOfA, filesOfB) {
		return nil
	}
	if err := findUnseenFile(a, filesOfA, b, filesOfB); err != nil {
		return err
	}
	return findUnseenFile(b, filesOfB, a, filesOfA)
}

const sameFilesAdvice = "; all workers must see the same files, unless --local-data says that each host has its own"

func errUnseen(file string, seeing, lacking *group.Member) error {
	return fault.File(file, "", "%v sees this file, but %v does not"+sameFilesAdvice, seeing, lacking)
}

// findUnseenFile returns an error for the first file of a that b lacks, or has with other contents.
func findUnseenFile(a *group.Member, filesOfA []protocol.Partition, b *group.Member, filesOfB []protocol.Partition) error {
	byName := map[string]protocol.Partition{}
	for _, file := range filesOfB {
		byName[file.Name] = file
	}
	for _, file := range filesOfA {
		other, found := byName[file.Name]
		if !found {
			return errUnseen(file.Name, a, b)
		}
		if other != file {
			return fault.File(file.Name, "", "%v and %v see different files under this name"+sameFilesAdvice, a, b)
		}
	}
	return nil
}

// mergeLayouts returns the columns of a set. Pools without rows count only if no pool has any.
func mergeLayouts(pools []pool, set int) layout.Layout {
	var merged layout.Layout
	for _, p := range pools {
		if p.rows(set) > 0 {
			merged = merged.Merge(p.sets[set].Layout)
		}
	}
	for _, p := range pools {
		if merged.First == "" {
			merged = p.sets[set].Layout
		}
	}
	return merged
}

// warnOfCopies warns of a file that two pools have, as happens with --local-data on a shared file system.
// That is no error, because equal footers do not prove that files are equal.
func warnOfCopies(g *group.Group, pools []pool, set int) {
	holders := map[protocol.Partition]*group.Member{}
	for _, p := range pools {
		warned := false
		for _, file := range p.sets[set].Partitions {
			other, held := holders[file]
			if held && file.Rows > 0 && file.Digest != "" && !warned {
				g.Warnf("%v and %v seem to hold the same %s, so its rows count twice; "+
					"if the hosts share their files, leave out --local-data", other, p.members[0], file.Name)
				warned = true
			}
			holders[file] = p.members[0]
		}
	}
}
