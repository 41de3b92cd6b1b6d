package tunnel

import (
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/xgbrun/xgbrun/internal/transport/rabit"
)

// This file has all that the tunnel knows of libxgboost's protocol: where addresses appear in it.
// Numbers are in the machine's byte order.

// maxHostSize is more than any build of the library has for a host's name.
const maxHostSize = 4096

// readCommand returns the opening for what the library says to the tracker. A start command has the library's ports.
func (v *view) readCommand(listening func(ports ...int)) func(io.Writer, io.Reader) error {
	return func(tracker io.Writer, library io.Reader) error {
		if err := passMagicAndMessage(tracker, library); err != nil { // That message is the greeting.
			return err
		}
		var command struct {
			Code      int `json:"cmd"`
			Port      int `json:"port"`
			ErrorPort int `json:"error_port"`
		}
		body, err := rabit.Read(library)
		if err != nil {
			return err
		}
		if json.Unmarshal(body, &command) == nil && command.Code == rabit.Start {
			v.libraryPort.Store(int64(command.Port))
			listening(command.Port, command.ErrorPort)
		}
		return rabit.Write(tracker, body)
	}
}

// rewriteNeighbour is the opening for what the tracker answers: the size of the ring, and then where the next rank is.
func (v *view) rewriteNeighbour(library io.Writer, tracker io.Reader) error {
	if err := passMagicAndMessage(library, tracker); err != nil {
		return err
	}
	body, err := rabit.Read(tracker)
	if err != nil {
		return err
	}
	var next rabit.Neighbour
	if err := json.Unmarshal(body, &next); err != nil {
		return err
	}
	next.Host = Loopback
	if entrance, tunnelled := v.entrances[next.Rank]; tunnelled {
		next.Port = entrance
	}
	if body, err = json.Marshal(next); err != nil {
		return err
	}
	return rabit.Write(library, body)
}

// measureHost is the opening for what the library sends to the next rank. It starts with a host, padded to a size
// that depends on the build: 64 bytes with glibc. One read gets just that, because the library sends it in
// one piece, and sends no more until rewritePeers has let a host through.
func (v *view) measureHost(next io.Writer, library io.Reader) error {
	host := make([]byte, maxHostSize)
	n, err := library.Read(host)
	if err != nil {
		return err
	}
	select {
	case v.hostSize <- n:
	default: // It is known already.
	}
	_, err = next.Write(host[:n])
	return err
}

// rewritePeers is the opening for what the rank before this one sends. The ranks pass round what the tracker has
// told them: first all hosts, which are Loopback, and then all ports, which mean nothing on another host.
func (v *view) rewritePeers(library io.Writer, predecessor io.Reader) error {
	var hostSize int
	select {
	case hostSize = <-v.hostSize:
	case <-v.ctx.Done():
		return v.ctx.Err()
	}
	if _, err := io.CopyN(library, predecessor, int64(hostSize*v.Size)); err != nil {
		return err
	}
	// One byte of ours goes on for each that comes, so the ranks stay in step.
	ports := v.ports()
	theirs := make([]byte, len(ports))
	for len(ports) > 0 {
		n, err := io.ReadAtLeast(predecessor, theirs[:len(ports)], 1)
		if err != nil {
			return err
		}
		if _, err := library.Write(ports[:n]); err != nil {
			return err
		}
		ports = ports[n:]
	}
	return nil
}

// ports returns the ports of all ranks as the library expects them: its own first, which it checks, and
// then backwards round the ring. A rank that it does not dial has no entrance, and so gets port 0.
func (v *view) ports() []byte {
	ports := binary.NativeEndian.AppendUint32(nil, uint32(v.libraryPort.Load()))
	for back := 1; back < v.Size; back++ {
		rank := (v.Rank - back + v.Size) % v.Size
		ports = binary.NativeEndian.AppendUint32(ports, uint32(v.entrances[rank]))
	}
	return ports
}

func passMagicAndMessage(to io.Writer, from io.Reader) error {
	if _, err := io.CopyN(to, from, rabit.MagicSize); err != nil {
		return err
	}
	body, err := rabit.Read(from)
	if err != nil {
		return err
	}
	return rabit.Write(to, body)
}
