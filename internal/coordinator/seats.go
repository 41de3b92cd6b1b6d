package coordinator

import (
	"context"
	"sync"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// vet says why a worker cannot join. Under a scheduler nobody else has compared it with the rest.
func (g *group) vet(m *member) *job.Error {
	switch {
	case (m.Seat == nil) != (g.Seat == nil):
		return fault.Failed("what listens there is another job")
	case g.Seat != nil && m.Seat.Version != g.Seat.Version:
		return fault.Failed("rank %d runs xgbrun %s, but rank 0 runs %s; use one version everywhere", m.Index, m.Seat.Version, g.Seat.Version)
	case g.Seat != nil && m.Seat.Job != g.Seat.Job:
		return fault.Input("rank %d was given another job than rank 0 on %s; all ranks need the same options, and each job its own tracker port", m.Index, g.Seat.Node)
	case m.Index < 0 || m.Index >= len(g.joined):
		return fault.Input("rank %d is not in this group", m.Index)
	case g.joined[m.Index] != nil && g.joined[m.Index].conn.Context().Err() == nil: // A scheduler may start one again that died early.
		return fault.Input("another process has joined as rank %d already", m.Index)
	}
	return nil
}

func turnAway(m *member, reason *job.Error) {
	deliver(m, protocol.Verdict{Err: reason})
	m.conn.Close()
}

// deliver sends a verdict, and waits a moment for the worker to end: closing first could lose it.
func deliver(m *member, verdict protocol.Verdict) {
	ctx, cancel := context.WithTimeout(m.conn.Context(), causeWait)
	defer cancel()
	go func() { _ = m.conn.Send(verdict) }() // It may be frozen or gone.
	<-ctx.Done()
}

// describeSeats completes Members from what each worker said of itself.
func (g *group) describeSeats() {
	disks := map[string]int{}
	for i, m := range g.joined {
		if _, known := disks[m.Seat.Disk]; !known {
			disks[m.Seat.Disk] = i
		}
		g.Members[i].Node, m.HostIndex = m.Seat.Node, disks[m.Seat.Disk]
	}
}

// passVerdict tells the other workers' drivers what the first one's has concluded.
func (g *group) passVerdict() {
	go func() { // A worker's end shows only once all that it sent is read.
		for {
			select {
			case <-g.arrivals:
			case <-g.ctx.Done():
				return
			}
		}
	}()
	for g.verdict == nil {
		select {
		case reply := <-g.Replies:
			if verdict, ok := reply.(protocol.Verdict); ok {
				g.verdict = &verdict
			}
		case <-g.ctx.Done():
			return
		}
	}
	var telling sync.WaitGroup
	for i, m := range g.joined {
		if i > 0 && m != nil {
			telling.Go(func() { deliver(m, *g.verdict) })
		}
	}
	telling.Wait()
	_ = g.Driver.Send(protocol.Told{})
}
