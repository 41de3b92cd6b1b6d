package group

import "time"

// Divide splits the members into so many groups of adjacent ranks, whose sizes differ by one at most. Each forms a ring of
// its own, and is for a goroutine of its own. g itself can then no longer Ask.
//
// The first part keeps the time of g's phases, and its rows count as those of the job.
func (g *Group) Divide(count int) (parts []*Group) {
	for i := range count {
		part := &Group{
			config: g.config, ctx: g.ctx, task: g.task,
			members: g.members, own: g.own[i*len(g.own)/count : (i+1)*len(g.own)/count],
			phases: g.phases,
		}
		if i > 0 {
			part.phases = &phases{seconds: map[string]float64{}, start: time.Now()}
		}
		part.arrivals = make(chan arrival, 2*len(part.own)) // Each member has at most a reply and its end to report.
		parts = append(parts, part)
	}
	g.parts = parts

	partOf := map[*Member]*Group{}
	for i, part := range parts {
		for _, m := range part.own {
			partOf[m] = part
			if count > 1 {
				m.Ring = i + 1
			}
		}
	}
	go g.passOn(partOf)
	return parts
}

// passOn gives each part what its members say, until the task is over.
func (g *Group) passOn(partOf map[*Member]*Group) {
	for {
		select {
		case a := <-g.arrivals:
			select {
			case partOf[a.from].arrivals <- a:
			case <-g.task.Done():
			}
		case <-g.task.Done():
			return
		}
	}
}
