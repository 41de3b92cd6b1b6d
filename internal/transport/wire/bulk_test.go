package wire

import (
	"bytes"
	"encoding/gob"
	"math/rand/v2"
	"net"
	"reflect"
	"runtime"
	"testing"

	"github.com/xgbrun/xgbrun/internal/transport/chunks"
)

type (
	parcel struct {
		Name         string
		Small, Large []byte
		Inner        any
		Pointer      *payload
	}
	payload struct{ Data []byte }
)

func init() {
	gob.Register(parcel{})
	gob.Register(payload{})
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func pass(t *testing.T, messages ...any) (received []any) {
	near, far := net.Pipe()
	from, to := New(near), New(far)
	t.Cleanup(from.Close)
	t.Cleanup(to.Close)
	go func() {
		for _, message := range messages {
			from.Post(message)
		}
	}()
	for range messages {
		message, err := to.Receive(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		received = append(received, message)
	}
	return received
}

func TestLargeBytesArriveInTheirPlacesAndStayWithTheSender(t *testing.T) {
	build := func() []any {
		return []any{
			parcel{
				Name: "all", Small: noise(5), Large: noise(chunks.Size + 1),
				Inner: payload{noise(2 * chunks.Size)}, Pointer: &payload{noise(2*chunks.Size + 3)},
			},
			parcel{Name: "none"},
		}
	}
	sent := build()
	if received := pass(t, sent...); !reflect.DeepEqual(received, build()) || !reflect.DeepEqual(sent, build()) {
		t.Error("a message has changed")
	}
}

func TestAConnectionKeepsNoCopyOfLargeBytes(t *testing.T) {
	const size = 32 * chunks.Size
	live := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	data := noise(size)
	before := live()
	received := pass(t, payload{data})[0].(payload)
	if grown := live() - before; grown > size+size/2 || !bytes.Equal(received.Data, data) {
		t.Errorf("%d bytes arrived, and the heap grew by %d", len(received.Data), grown)
	}
}
