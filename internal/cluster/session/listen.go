package session

import (
	"errors"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// Both streams are read on goroutines of their own, because the receive loop may be deep in a collective.

// listenToDriver passes rows and answers to those who wait for them, and all else to the coordinator in this process.
func (s *Session) listenToDriver(toCoordinator chan<- any) {
	for {
		message, err := s.driver.Receive(s.Context())
		if errors.Is(err, wire.ErrEncoding) {
			s.driver.Post(protocol.Failure{Err: fault.From(err)})
		}
		if err != nil {
			return
		}
		if !s.frames.Handle(message) && !s.asker.Handle(message) {
			toCoordinator <- message
		}
	}
}

// listenToCoordinator passes requests to the receive loop, and all else to the driver.
func (s *Session) listenToCoordinator(index int) {
	placed := protocol.Placed{Placement: job.Placement{Rank: index}, First: s.coordinatorHost}
	for {
		message, err := s.coordinator.Receive(s.Context())
		if errors.Is(err, wire.ErrEncoding) {
			s.Fail(err)
			continue
		}
		if err != nil {
			s.driver.Post(s.starter().lostCoordinator(placed, err))
			return
		}
		switch message := message.(type) {
		case protocol.Placed:
			placed = message
			s.driver.Post(message.Placement)
		case protocol.Verdict:
			s.passVerdict(message)
			return
		default:
			s.requests <- message
		}
	}
}

func (s *Session) passVerdict(verdict protocol.Verdict) {
	if verdict.Err != nil {
		s.driver.Post(protocol.Failure{Err: verdict.Err, Attributed: true})
	} else {
		s.driver.Post(protocol.Done{Summary: verdict.Summary})
	}
}
