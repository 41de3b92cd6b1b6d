package simulation

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/xgbrun/xgbrun/internal/cluster/session"
	"github.com/xgbrun/xgbrun/internal/transport/network"
)

// errRing stands for the error of a failed collective of libxgboost.
var errRing = errors.New("allreduce failed")

// peerDeath is what a collective does when a peer is gone. libxgboost has been seen to do each of these.
type peerDeath int

const (
	failsAtOnce peerDeath = iota
	hangs
	succeedsWithGarbage
	peerDeaths
)

// ring is a simulated worker's place in the ring.
type ring struct {
	rank           int
	previous, next net.Conn
}

// joinRing speaks libxgboost's side of the tracker's protocol, and connects to the neighbours through the real tunnel.
func joinRing(p *process, entry session.RingEntry) (*ring, error) {
	l := p.listen(0)
	defer func() { _ = l.Close() }()
	tracker, err := processNetwork{p}.Dial(p.ctx, network.Join(entry.TrackerHost, entry.TrackerPort))
	if err != nil {
		return nil, err
	}
	defer func() { _ = tracker.Close() }()

	const magic, startCommand = 0xff99, 1
	request := binary.NativeEndian.AppendUint32(nil, magic)
	request = appendMessage(request, map[string]any{"task_id": entry.TaskID})
	request = appendMessage(request, map[string]any{"cmd": startCommand, "port": l.port})
	if _, err := tracker.Write(request); err != nil {
		return nil, err
	}
	var theirMagic uint32
	var answer struct {
		WorldSize int `json:"world_size"`
		// These describe the next rank.
		Rank, Port int
		Host       string
	}
	err = cmp.Or(binary.Read(tracker, binary.NativeEndian, &theirMagic), readMessage(tracker, &answer), readMessage(tracker, &answer))
	if err != nil {
		return nil, err
	}

	r := &ring{rank: (answer.Rank + answer.WorldSize - 1) % answer.WorldSize}
	if r.next, err = (processNetwork{p}).Dial(p.ctx, network.Join(answer.Host, answer.Port)); err != nil {
		return nil, err
	}
	if r.previous, err = l.Accept(); err != nil {
		return nil, err
	}
	return r, r.exchangeAddresses(answer.WorldSize, l.port)
}

// exchangeAddresses sends a host and a port for each rank, and checks that the first port that comes is its own.
// libxgboost passes them round one at a time, which would take millions of steps in a large ring.
func (r *ring) exchangeAddresses(size, ownPort int) error {
	const hostSize, portSize = 64, 4
	table := make([]byte, size*(hostSize+portSize))
	for _, part := range [][]byte{table[:hostSize], table[hostSize:]} {
		if _, err := r.next.Write(part); err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(r.previous, table); err != nil {
		return err
	}
	if told := int(binary.NativeEndian.Uint32(table[size*hostSize:])); told != ownPort {
		return fmt.Errorf("it listens on port %d, but was told %d", ownPort, told)
	}
	return nil
}

func appendMessage(to []byte, message map[string]any) []byte {
	body, _ := json.Marshal(message) // It holds only strings and numbers.
	return append(binary.NativeEndian.AppendUint32(to, uint32(len(body))), body...)
}

func readMessage(from io.Reader, message any) error {
	var length uint32
	if err := binary.Read(from, binary.NativeEndian, &length); err != nil {
		return err
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(from, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}

// sum returns the sum of all ranks' values. It goes round the ring once to be added up, and once to be told to all.
// progress is called for each value that arrives.
func (r *ring) sum(own uint64, progress func()) (uint64, error) {
	var err error
	receive := func() (value uint64) {
		if err == nil {
			err = binary.Read(r.previous, binary.LittleEndian, &value)
			progress()
		}
		return value
	}
	send := func(value uint64) {
		if err == nil {
			err = binary.Write(r.next, binary.LittleEndian, value)
		}
	}
	if r.rank == 0 {
		send(own)
		total := receive()
		send(total)
		receive()
		return total, err
	}
	send(receive() + own)
	total := receive()
	send(total)
	return total, err
}

func (r *ring) leave() {
	_ = r.previous.Close()
	_ = r.next.Close()
}
