package tracker

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"testing"
)

// This file plays a libxgboost worker. It shares no code with the tracker's side of the protocol.

const hello = "\x99\xff\x00\x00"

func frame(text string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
}

func request(task string, rank int, command string) []byte {
	return slices.Concat([]byte(hello), frame(fmt.Sprintf(`{"rank":%d,"task_id":%q,"world_size":-1}`, rank, task)), frame(command))
}

func startRequest(task string, port int) []byte {
	return request(task, 0, fmt.Sprintf(`{"cmd":1,"port":%d,"error_port":1}`, port))
}

func serve(t testing.TB, host string, config Config) *Tracker {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	tracker, err := Serve(listener, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tracker.Close)
	return tracker
}

type worker struct {
	net.Conn
	t testing.TB
}

// send connects, says something, and waits until the tracker has greeted it.
func send(t testing.TB, tracker *Tracker, data []byte) worker {
	t.Helper()
	conn, err := net.Dial("tcp", net.JoinHostPort(tracker.Env().URI, strconv.Itoa(tracker.Env().Port)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	w := worker{conn, t}
	if got := string(w.read(4)); got != hello {
		t.Fatalf("the tracker opened with %q", got)
	}
	if _, err := conn.Write(data); err != nil {
		t.Fatal(err)
	}
	return w
}

// join returns once the worker has a seat.
func join(t testing.TB, tracker *Tracker, task string, port, size int) worker {
	t.Helper()
	w := send(t, tracker, startRequest(task, port))
	if got := w.answer()["world_size"]; got != float64(size) {
		t.Fatalf("the world size is %v, want %d", got, size)
	}
	return w
}

func (w worker) read(n uint32) []byte {
	w.t.Helper()
	data := make([]byte, n)
	if _, err := io.ReadFull(w, data); err != nil {
		w.t.Fatal(err)
	}
	return data
}

func (w worker) answer() (message map[string]any) {
	w.t.Helper()
	if err := json.Unmarshal(w.read(binary.LittleEndian.Uint32(w.read(4))), &message); err != nil {
		w.t.Fatal(err)
	}
	return message
}

func (w worker) expectNext(rank int, host string, port int) {
	w.t.Helper()
	if got := w.answer(); got["rank"] != float64(rank) || got["host"] != host || got["port"] != float64(port) {
		w.t.Errorf("the neighbour is %v, want rank %d at %s port %d", got, rank, host, port)
	}
}

// expectEnd waits for the tracker to close the connection without another word.
func (w worker) expectEnd() {
	w.t.Helper()
	if rest, _ := io.ReadAll(w); len(rest) > 0 {
		w.t.Errorf("the tracker answered %q", rest)
	}
}
