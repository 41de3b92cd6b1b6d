package worker

import (
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// Requests go in lockstep, so few are ever pending. The streams are read on
// goroutines of their own because the worker may be deep in a collective.
const inboxSize = 8

func (w *worker) hearDriver(replies chan<- any) {
	for {
		message, err := w.driver.Receive(w.ctx)
		if err != nil {
			return
		}
		if !w.rows.Handle(message) {
			replies <- message
		}
	}
}

func (w *worker) hearCoordinator(index int) {
	placed := protocol.Placed{Placement: job.Placement{Rank: index}, First: w.coordinatorHost}
	for {
		message, err := w.coordinator.Receive(w.ctx)
		if err != nil {
			_ = w.driver.Send(w.describeLoss(placed, err))
			return
		}
		switch message := message.(type) {
		case protocol.Placed:
			placed = message
			_ = w.driver.Send(message.Placement) // Without a driver, this process is about to end.
		case protocol.Verdict:
			var end any = protocol.Done{Summary: message.Summary}
			if message.Err != nil {
				end = protocol.Failure{Err: message.Err, Judged: true}
			}
			_ = w.driver.Send(end)
			return
		default:
			w.inbox <- message
		}
	}
}

// describeLoss blames rank 0 only under a scheduler. A driver of all workers can see for itself which end is gone.
func (w *worker) describeLoss(placed protocol.Placed, cause error) protocol.Failure {
	if w.order.Seat == nil {
		return protocol.Failure{Err: fault.Lost("its connection to rank 0, at %s, is lost: %v", w.coordinatorHost, cause), Consequence: true}
	}
	lost := fault.Lost("it is gone, frozen or cut off from rank %d: %v", placed.Rank, cause)
	return protocol.Failure{Err: fault.At(lost, 0, placed.First), Judged: true}
}
