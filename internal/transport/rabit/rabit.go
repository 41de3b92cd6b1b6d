// Package rabit has the framing of libxgboost's tracker protocol, which the tracker speaks and the tunnel passes on.
//
// Every command is a TCP connection of its own. Both sides send Magic; the worker
// then sends a greeting and a command. Each message is an int32 length and that
// much JSON. libxgboost uses the machine's byte order.
package rabit

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Magic is sent in MagicSize bytes.
const (
	Magic     = 0xff99
	MagicSize = 4
)

const maxMessage = 64 << 10

// The codes of the commands.
const (
	Start = iota + 1
	Shutdown
	Error
	Print
)

// Neighbour is the last answer to Start: where the next rank listens.
type Neighbour struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	Port int    `json:"port"`
}

// Read returns the JSON of the next message.
func Read(r io.Reader) ([]byte, error) {
	var length uint32
	if err := binary.Read(r, binary.NativeEndian, &length); err != nil {
		return nil, err
	}
	if length > maxMessage {
		return nil, fmt.Errorf("it announced a message of %d bytes; the limit is %d", length, maxMessage)
	}
	body := make([]byte, length)
	_, err := io.ReadFull(r, body)
	return body, err
}

// Write sends some JSON as a message.
func Write(w io.Writer, body []byte) error {
	_, err := w.Write(append(binary.NativeEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}
