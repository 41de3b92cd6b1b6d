package worker

import "github.com/xgbrun/xgbrun/internal/protocol"

// matrixSlot is the matrices of one Build, and the latest fit on them. Either may be nil.
type matrixSlot struct {
	matrices *matrices
	fit      *fit
}

// emptySlot frees what the slot holds.
func (s *matrixSlot) emptySlot() {
	if s.fit != nil {
		s.fit.booster.Close()
	}
	if s.matrices != nil {
		for _, m := range s.matrices.all() {
			m.Close()
		}
		for _, pages := range s.matrices.pages {
			pages.Close()
		}
	}
	*s = matrixSlot{}
}

// chooseSlot sets the present slot aside, and has later calls use another.
func (w *worker) chooseSlot(request protocol.ChooseSlotRequest) (protocol.Nothing, error) {
	w.meter.endPhase("boost")
	w.otherSlots[w.slotNumber] = w.matrixSlot
	w.slotNumber = request.Slot
	w.matrixSlot = w.otherSlots[request.Slot]
	delete(w.otherSlots, request.Slot)
	if request.Empty {
		w.emptySlot()
	}
	return protocol.Nothing{}, nil
}
