package tracker

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Every command is a TCP connection of its own. Both sides send magic; the worker
// then sends a greeting and a command. Each message is an int32 length and that
// much JSON. libxgboost uses the machine's byte order.
const (
	magic         = 0xff99
	maxMessage    = 64 << 10
	maxHostLength = 64
)

const (
	commandStart = iota + 1
	commandShutdown
	commandError
	commandPrint
)

type greeting struct {
	TaskID string `json:"task_id"`
	// Rank means nothing in a start command.
	Rank int `json:"rank"`
}

type command struct {
	Code    int    `json:"cmd"`
	Port    int    `json:"port"`
	Message string `json:"msg"`
}

// The two answers to a start command. A worker is not told its own rank: it takes the one before its neighbour's.
type (
	groupSize struct {
		WorldSize int `json:"world_size"`
	}
	neighbour struct {
		Rank int    `json:"rank"`
		Host string `json:"host"`
		Port int    `json:"port"`
	}
)

var errForeign = errors.New("it does not speak libxgboost's protocol")

// readRequest exchanges the magic number, and reads the greeting and the command that follow.
func readRequest(conn io.ReadWriter) (g greeting, c command, err error) {
	if err := binary.Write(conn, binary.NativeEndian, int32(magic)); err != nil {
		return g, c, err
	}
	var theirs int32
	if err := binary.Read(conn, binary.NativeEndian, &theirs); err != nil {
		return g, c, err
	}
	if theirs != magic {
		return g, c, errForeign
	}
	if err := readMessage(conn, &g); err != nil {
		return g, c, err
	}
	err = readMessage(conn, &c)
	return g, c, err
}

func readMessage(r io.Reader, message any) error {
	var length uint32
	if err := binary.Read(r, binary.NativeEndian, &length); err != nil {
		return err
	}
	if length > maxMessage {
		return fmt.Errorf("it announced a message of %d bytes; the limit is %d", length, maxMessage)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	if json.Unmarshal(body, message) != nil {
		return errForeign
	}
	return nil
}

func writeMessage(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.NativeEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}
