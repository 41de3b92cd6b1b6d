package session

import (
	"errors"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
)

// starter is who has started the workers. That decides what it means when the coordinator is out of reach.
type starter interface {
	// hopeless returns an error if a failed try to reach the coordinator shows that no other will succeed.
	hopeless(dialErr error) error
	// cannotMeet words that the coordinator was never reached.
	cannotMeet(meet protocol.Meet, cause error) error
	// lostCoordinator words the end of the stream to the coordinator, for the driver.
	lostCoordinator(placed protocol.Placed, cause error) protocol.Failure
}

func (s *Session) starter() starter {
	if s.order.Seat == nil {
		return byDriver{restarted: s.order.Restarted}
	}
	return byScheduler{}
}

// byDriver is for workers that one driver has started, and watches.
type byDriver struct{ restarted bool }

func (byDriver) hopeless(error) error { return nil }

func (d byDriver) cannotMeet(meet protocol.Meet, cause error) error {
	return unreachable(meet.Name, network.Join(meet.Hosts[0], meet.Port), cause, d.restarted)
}

// lostCoordinator blames nobody: the driver can see for itself which end is gone.
func (byDriver) lostCoordinator(placed protocol.Placed, cause error) protocol.Failure {
	return protocol.Failure{Err: fault.Lost("its connection to rank 0, at %s, is lost: %v", placed.First, cause), Secondary: true}
}

// byScheduler is for a rank whose driver knows of no other.
type byScheduler struct{}

func (byScheduler) hopeless(dialErr error) error {
	if errors.Is(dialErr, secure.ErrOtherSecret) {
		return errors.New("what listens there is another job, or has another " + secure.Variable)
	}
	return nil
}

// cannotMeet is always a loss: the scheduler may just not have started rank 0.
func (byScheduler) cannotMeet(meet protocol.Meet, cause error) error {
	return fault.Lost("it found no rank 0 at %s: %v", network.Join(meet.Hosts[0], meet.Port), cause)
}

func (byScheduler) lostCoordinator(placed protocol.Placed, cause error) protocol.Failure {
	lost := fault.Lost("it is gone, frozen or cut off from rank %d: %v", placed.Rank, cause)
	return protocol.Failure{Err: fault.At(lost, 0, placed.First), Attributed: true}
}

// unreachable is a loss only in a group that has met before. Otherwise the network is set up wrongly, and waiting will not help.
func unreachable(name, address string, cause error, restarted bool) error {
	if restarted {
		return fault.Lost("it cannot reach %s, at %s: %v", name, address, cause)
	}
	return fault.Failed("it cannot reach %s, at %s: %v; "+
		"check the firewall and --ports, or choose the address with --interface or advertise=", name, address, cause)
}
