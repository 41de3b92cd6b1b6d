package protocol

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"maps"
	"math"
	"net"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/parts"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/internal/transport/wire"
	"github.com/xgbrun/xgbrun/job"
)

// fill gives every part of a value something other than its zero, so that any part which gob drops shows.
// Interfaces stay nil, and so do slices and maps of them: those hold frames, readers and errors, which are never sent.
func fill(t *testing.T, v reflect.Value) {
	if v.Type() == reflect.TypeFor[layout.Type]() {
		v.Set(reflect.ValueOf(layout.Type{DataType: arrow.PrimitiveTypes.Int32}))
		return
	}
	if v.Type() == reflect.TypeFor[time.Time]() {
		v.Set(reflect.ValueOf(time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)))
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Interface:
	case (kind == reflect.Slice || kind == reflect.Map) && v.Type().Elem().Kind() == reflect.Interface:
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() {
				t.Errorf("gob drops %v.%s, which is not exported", v.Type(), field.Name)
				continue
			}
			fill(t, value)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(t, v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(t, v.Index(0))
	case kind == reflect.Array:
		fill(t, v.Index(0))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(filled(t, v.Type().Key()), filled(t, v.Type().Elem()))
	case kind == reflect.String:
		v.SetString("text")
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(7).Convert(v.Type()))
	}
}

func filled(t *testing.T, of reflect.Type) reflect.Value {
	v := reflect.New(of).Elem()
	fill(t, v)
	return v
}

// throughGob sends a message as a connection does: as an interface, so that its type must be registered.
func throughGob(t *testing.T, message any) any {
	t.Helper()
	var buffer bytes.Buffer
	if err := gob.NewEncoder(&buffer).Encode(&message); err != nil {
		t.Fatalf("%T: %v", message, err)
	}
	var received any
	if err := gob.NewDecoder(&buffer).Decode(&received); err != nil {
		t.Fatalf("%T: %v", message, err)
	}
	return received
}

func TestEveryMessageArrivesWhole(t *testing.T) {
	types := slices.Collect(maps.Keys(declared))
	for _, call := range declared {
		types = append(types, call.reply)
	}
	for _, message := range []any{
		Hello{}, Order{}, Lead{}, Listening{}, Meet{}, job.Event{}, job.Placement{}, Begin{}, Rounds{},
		ledger.Change{}, Chunk{}, Done{}, Failure{}, Verdict{}, VerdictPassed{}, Join{}, Placed{}, KeptFiles{}, parts.Part{},
		AskGradients{}, AskSums{}, AskValue{}, AskWhole{}, AskDecision{}, Answer{},
	} {
		types = append(types, reflect.TypeOf(message))
	}
	var messages []any
	for _, messageType := range types {
		throughGob(t, reflect.Zero(messageType).Interface())
		messages = append(messages, filled(t, messageType).Interface())
	}
	for _, task := range []Task{Train{}, CV{}, Preview{}, Predict{}, Exec{}, Function{}} {
		messages = append(messages, Lead{Task: filled(t, reflect.TypeOf(task)).Interface().(Task)})
	}

	for _, sent := range messages {
		if received := throughGob(t, sent); !reflect.DeepEqual(received, sent) {
			t.Errorf("sent the %T %+[1]v, but %+v arrived", sent, received)
		}
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	bits := []uint32{0x80000000, 0x7fc00001, 0x7f800000, 1, 0x3fc00000} // -0, a NaN, infinity, the least above 0, 1.5
	var sent Floats
	for _, b := range bits {
		sent = append(sent, math.Float32frombits(b))
	}
	values := throughGob(t, DrawReply{Values: []Floats{nil, sent}}).(DrawReply).Values
	var received []uint32
	for _, value := range values[1] {
		received = append(received, math.Float32bits(value))
	}
	if len(values[0]) != 0 || !slices.Equal(received, bits) {
		t.Errorf("got %v and %x, want no values and %x", values[0], received, bits)
	}
}

// greetings is what testdata/greetings-0.1.0.gob holds. The connection of release 0.1.0 wrote that file.
var greetings = []any{
	Hello{Version: "0.1.0", Node: "node-a", Library: "3.2.0"},
	Join{Index: 2, Seat: &Seat{Version: "0.1.0", Node: "node-b", Job: "digest"}},
	Verdict{Err: &job.Error{Kind: job.ErrorFailed, Message: "use one version everywhere"}},
	Failure{Err: &job.Error{Kind: job.ErrorInput, Message: "the agent is busy"}},
	wire.Ack{},
}

// A type has one name in both directions, so this also shows that the first release can read these messages.
func TestTheFirstReleaseCanBeToldThatItsVersionDiffers(t *testing.T) {
	stored, err := os.ReadFile("testdata/greetings-0.1.0.gob")
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := net.Pipe()
	defer theirs.Close()
	go func() { _, _ = io.Copy(theirs, bytes.NewReader(stored)) }()
	conn := wire.New(ours)
	defer conn.Close()
	for _, want := range greetings {
		got, err := conn.Receive(context.Background())
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v and %v, want %+v", got, err, want)
		}
	}
	if Version() == "0.1.0" {
		t.Error("the version is that of the first release, whose messages are others")
	}
}

func TestAFailureInPlaceOfAnExpectedMessageIsItsError(t *testing.T) {
	ours, theirs := net.Pipe()
	sender, receiver := wire.New(theirs), wire.New(ours)
	defer sender.Close()
	defer receiver.Close()
	sender.Post(Failure{Err: &job.Error{Message: "the agent is busy"}})
	_, err := wire.Expect[Hello](context.Background(), receiver)
	expectError(t, err, "the agent is busy")
}
