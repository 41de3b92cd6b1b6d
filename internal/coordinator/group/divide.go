package group

import (
	"context"
	"time"
)

// Divide splits the members into so many groups of adjacent ranks, whose sizes differ by one at most. Each forms a ring of
// its own, and is for a goroutine of its own. g itself can then no longer Ask. stop makes all further asking fail.
//
// The first part keeps the time of g's phases, and its rows count as those of the job.
func (g *Group) Divide(count int) (parts []*Group, stop func()) {
	asking, stop := context.WithCancel(g.ctx)
	for i := range count {
		part := &Group{
			config: g.config, ctx: g.ctx, asking: asking,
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
	for _, part := range parts {
		for _, m := range part.own {
			partOf[m] = part
		}
	}
	go g.passOn(asking, partOf)
	return parts, stop
}

// passOn gives each part what its members say, until ctx ends.
func (g *Group) passOn(ctx context.Context, partOf map[*Member]*Group) {
	for {
		select {
		case a := <-g.arrivals:
			select {
			case partOf[a.from].arrivals <- a:
			case <-ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
}
