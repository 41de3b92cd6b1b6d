package tracker

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/xgbrun/xgbrun/internal/transport/rabit"
)

// Package rabit has the framing of these messages.

const maxHostLength = 64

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

// groupSize is the first answer to a start command, and a rabit.Neighbour the second.
// A worker is not told its own rank: it takes the one before its neighbour's.
type groupSize struct {
	WorldSize int `json:"world_size"`
}

var errForeign = errors.New("it does not speak libxgboost's protocol")

// readRequest exchanges the magic number, and reads the greeting and the command that follow.
func readRequest(conn io.ReadWriter) (g greeting, c command, err error) {
	if err := binary.Write(conn, binary.NativeEndian, int32(rabit.Magic)); err != nil {
		return g, c, err
	}
	var theirs int32
	if err := binary.Read(conn, binary.NativeEndian, &theirs); err != nil {
		return g, c, err
	}
	if theirs != rabit.Magic {
		return g, c, errForeign
	}
	if err := readMessage(conn, &g); err != nil {
		return g, c, err
	}
	err = readMessage(conn, &c)
	return g, c, err
}

func readMessage(r io.Reader, message any) error {
	body, err := rabit.Read(r)
	if err != nil {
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
	return rabit.Write(w, body)
}
