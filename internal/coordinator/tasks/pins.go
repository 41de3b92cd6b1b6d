package tasks

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// A job keeps to the files that it started with. The first attempt lists them, and the driver keeps that list, as pins,
// and then a mark of each file's contents. Later attempts hand the pins to their workers, and compare the marks.

// pinFiles has the workers of each disk keep to one list of files. It returns the pins of each disk.
// resumed has the versions at which a checkpoint wants tables to be read.
func pinFiles(g *group.Group, resumed map[string]string) (map[int]protocol.Pins, error) {
	members := g.Members()
	first := firstOnEachDisk(g)
	lists, err := group.Ask(g, members, protocol.List, func(i int) protocol.ListRequest {
		disk := diskOf(g, members[i])
		kept := g.KeptFiles(disk).Pins
		return protocol.ListRequest{Worker: members[i].Placement, Recall: kept, Resumed: resumed, SendPins: kept == nil && i == first[disk]}
	})
	if err != nil {
		return nil, err
	}
	errs := make([]*job.Error, len(lists))
	for i, list := range lists {
		errs[i] = list.Err
	}
	if err := firstUnreadable(members, errs); err != nil {
		return nil, err
	}

	listersOnDisk := map[int][]lister{}
	for i, m := range members {
		listersOnDisk[diskOf(g, m)] = append(listersOnDisk[diskOf(g, m)], lister{m, lists[i]})
	}
	pins := map[int]protocol.Pins{}
	for _, disk := range slices.Sorted(maps.Keys(listersOnDisk)) {
		pins[disk] = g.KeptFiles(disk).Pins
		if pins[disk] != nil {
			continue
		}
		if pins[disk], err = agreeOnList(g, listersOnDisk[disk]); err != nil {
			return nil, err
		}
		if pins[disk] != nil {
			g.KeepFiles(protocol.KeptFiles{Disk: disk, Pins: pins[disk]})
		}
	}
	return pins, nil
}

// lister is a member, and what it has listed.
type lister struct {
	member *group.Member
	protocol.ListReply
}

// agreeOnList returns the pins that the workers of one disk keep to. The first of the listers has sent its pins.
//
// Lists differ if a file appeared while they were made, or if hosts have different files. In the first case,
// each worker can by now find all that any other has listed. The job then takes the shortest list, as the oldest.
func agreeOnList(g *group.Group, listers []lister) (protocol.Pins, error) {
	var distinct []lister
	for _, l := range listers {
		if !slices.ContainsFunc(distinct, func(other lister) bool { return other.Checksum == l.Checksum }) {
			distinct = append(distinct, l)
		}
	}
	if len(distinct) == 1 {
		return distinct[0].Pins, nil
	}
	others := distinct[1:]
	sent, err := group.Ask(g, membersOf(others), protocol.List, func(i int) protocol.ListRequest {
		return protocol.ListRequest{Worker: others[i].member.Placement, SendPins: true}
	})
	if err != nil {
		return nil, err
	}
	for i := range others {
		others[i].Pins = sent[i].Pins
	}

	// Each tries the list of the next. Lists that differ for good cannot each lie within the one before, all the way round.
	if err := recall(g, distinct, func(i int) lister { return distinct[(i+1)%len(distinct)] }); err != nil {
		return nil, err
	}
	oldest := slices.MinFunc(distinct, func(a, b lister) int { return a.Files - b.Files })
	return oldest.Pins, recall(g, listers, func(int) lister { return oldest })
}

func membersOf(listers []lister) []*group.Member {
	members := make([]*group.Member, len(listers))
	for i, l := range listers {
		members[i] = l.member
	}
	return members
}

// recall has the i-th of the listers keep to the list of source(i). It fails if one lacks a file of that.
func recall(g *group.Group, listers []lister, source func(i int) lister) error {
	replies, err := group.Ask(g, membersOf(listers), protocol.List, func(i int) protocol.ListRequest {
		return protocol.ListRequest{Worker: listers[i].member.Placement, Recall: source(i).Pins}
	})
	if err != nil {
		return err
	}
	for i, reply := range replies {
		if reply.Missing {
			return errUnseen(reply.Err.File, source(i).member, listers[i].member)
		}
		if reply.Err != nil {
			return g.Blame(listers[i].member, reply.Err)
		}
	}
	return nil
}

// checkUnchanged compares the pinned files of a pool with what an earlier attempt has found in them.
// If none has come so far, it has the driver keep their marks.
func checkUnchanged(g *group.Group, p pool, pins protocol.Pins) error {
	if pins == nil {
		return nil
	}
	disk := diskOf(g, p.members[0])
	marks := make([][]uint64, len(pins))
	for set, pin := range pins {
		if len(pin) == 0 {
			continue
		}
		for _, file := range p.sets[set].Partitions {
			marks[set] = append(marks[set], markOf(file))
		}
	}
	earlier := g.KeptFiles(disk).Marks
	if earlier == nil {
		g.KeepFiles(protocol.KeptFiles{Disk: disk, Marks: marks})
		return nil
	}
	for set := range marks {
		if err := findChange(p.sets[set].Partitions, marks[set], earlier[set]); err != nil {
			return g.Blame(p.members[0], err)
		}
	}
	return nil
}

// findChange returns an error for the first of the files whose mark is not among the earlier ones.
func findChange(files []protocol.Partition, marks, earlier []uint64) error {
	known := slices.Sorted(slices.Values(earlier))
	for i, mark := range marks {
		if _, found := slices.BinarySearch(known, mark); !found {
			return fault.File(files[i].Name, "", "the file changed while the job ran")
		}
	}
	if len(marks) < len(earlier) { // Only a file that is named as a document or a checksum can be skipped for its contents.
		return fault.Input("the data changed while the job ran: a file that held rows is now skipped")
	}
	return nil
}

func markOf(file protocol.Partition) uint64 {
	hash := fnv.New64a()
	hash.Write(fmt.Appendf(nil, "%q %q %d", file.Name, file.Digest, file.Rows))
	return hash.Sum64()
}
