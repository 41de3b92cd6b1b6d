package tracker

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func decode(data []byte) (g greeting, c command, unread int, err error) {
	in := bytes.NewReader(data)
	g, c, err = readRequest(struct {
		io.Reader
		io.Writer
	}{in, io.Discard})
	return g, c, in.Len(), err
}

var requests = [][]byte{
	startRequest("hush:7@node-a", 7000),
	request("7", 3, `{"cmd":2}`),
	request("7", 3, `{"cmd":3,"msg":"failed","code":0}`),
	request("", 3, `{"cmd":4,"msg":"größer\n"}`),
}

// checkRequest holds the decoder to a plain reading of the format: it takes
// exactly the requests that are well formed, and nothing that follows one.
func checkRequest(t *testing.T, data []byte) (accepted bool) {
	var wantGreeting greeting
	var wantCommand command
	rest, sound := bytes.CutPrefix(data, []byte(hello))
	for _, message := range []any{&wantGreeting, &wantCommand} {
		if sound = sound && len(rest) >= 4; sound {
			end := 4 + int64(binary.LittleEndian.Uint32(rest))
			if sound = end <= min(int64(len(rest)), 4+65536) && json.Unmarshal(rest[4:end], message) == nil; sound {
				rest = rest[end:]
			}
		}
	}
	g, c, unread, err := decode(data)
	if sound != (err == nil) || (sound && (g != wantGreeting || c != wantCommand || unread != len(rest))) {
		t.Fatalf("%q gave %+v, %+v, %v and left %d bytes", data, g, c, err, unread)
	}
	if sound {
		r, _ := newRendezvous(Config{Workers: 1, Secret: "hush"})
		if _, err := r.identify(g.TaskID); (err == nil) != strings.HasPrefix(g.TaskID, "hush:") {
			t.Fatalf("the task id %q gave %v", g.TaskID, err)
		}
	}
	return sound
}

func FuzzRequest(f *testing.F) {
	for _, seed := range requests {
		f.Add(seed)
	}
	f.Add([]byte(hello + "\xff\xff\xff\xff"))
	f.Add(request("0", 0, `{"cmd":1,"port":1e99}`))
	f.Add(request("0", 0, `null`))
	f.Fuzz(func(t *testing.T, data []byte) { checkRequest(t, data) })
}

func TestDamagedRequests(t *testing.T) {
	random, outcomes := rand.New(rand.NewPCG(4, 4)), map[bool]int{}
	for range 3000 {
		data := slices.Clone(requests[random.IntN(len(requests))])
		for range 1 + random.IntN(2) {
			data[random.IntN(len(data))] = byte(random.Uint32())
		}
		outcomes[checkRequest(t, data)]++
		checkRequest(t, data[:random.IntN(len(data))])
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Errorf("the damage is one-sided: %v", outcomes)
	}
}

func TestMessagesAreReadUpToTheLimit(t *testing.T) {
	text := strings.Repeat("x", 65536-len(`{"cmd":4,"msg":""}`))
	g, c, _, err := decode(request("7", 3, `{"cmd":4,"msg":"`+text+`"}`))
	if err != nil || g != (greeting{"7", 3}) || c != (command{Code: 4, Message: text}) {
		t.Errorf("the longest message gave %+v, %v", g, err)
	}
	if _, _, unread, err := decode(request("7", 3, `{"cmd":4,"msg":"x`+text+`"}`)); err == nil || unread != 65537 {
		t.Errorf("one byte more gave %v and left %d bytes", err, unread)
	}
}
