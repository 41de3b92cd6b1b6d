package protocol

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got the error %v, want: %s", err, want)
	}
}

func TestARequestReachesTheHandlerOfItsCall(t *testing.T) {
	server := NewServer()
	Skim.Handle(server, func(SkimRequest) (SkimReply, error) { return SkimReply{}, errors.New("the wrong handler") })
	Invoke.Handle(server, func(request InvokeRequest) (InvokeReply, error) {
		return InvokeReply{Value: []byte("ran " + request.Function)}, nil
	})
	reply, err := server.Answer(InvokeRequest{Function: "count"})
	if err != nil || string(reply.(InvokeReply).Value) != "ran count" {
		t.Errorf("got %v and %v", reply, err)
	}
}

func TestACallIsRefusedUntilTheOneBeforeItHasSucceeded(t *testing.T) {
	const tooEarly = `internal error: the call "probe" came before "reserve port"`
	server := NewServer()
	portErr := errors.New("no port is free")
	ReservePort.Handle(server, func(ReservePortRequest) (ReservePortReply, error) { return ReservePortReply{}, portErr })
	probes := 0
	Probe.Handle(server, func(ProbeRequest) (Nothing, error) {
		probes++
		return Nothing{}, nil
	})

	_, err := server.Answer(ProbeRequest{})
	expectError(t, err, tooEarly)
	_, err = server.Answer(ReservePortRequest{})
	expectError(t, err, "no port is free")
	_, err = server.Answer(ProbeRequest{})
	expectError(t, err, tooEarly)

	portErr = nil
	for _, request := range []any{ReservePortRequest{}, ProbeRequest{}, ProbeRequest{}} {
		if _, err := server.Answer(request); err != nil {
			t.Fatal(err)
		}
	}
	if probes != 2 {
		t.Errorf("the handler ran %d times, want 2", probes)
	}
}

func TestUnknownAndUnhandledCallsAreErrors(t *testing.T) {
	_, err := NewServer().Answer(SkimReply{})
	expectError(t, err, "internal error: a protocol.SkimReply is not the request of any call")
	_, err = NewServer().Answer(SkimRequest{})
	expectError(t, err, `internal error: the worker has no handler for the call "skim"`)
}

func TestUnhandledListsTheCallsWithoutAHandler(t *testing.T) {
	server := NewServer()
	Skim.Handle(server, func(SkimRequest) (SkimReply, error) { return SkimReply{}, nil })
	names := server.Unhandled()
	if len(names) != len(declared)-1 || slices.Contains(names, "skim") || !slices.Contains(names, "open") || !slices.IsSorted(names) {
		t.Errorf("got %q", names)
	}
}

func TestTwoCallsCannotShareARequestType(t *testing.T) {
	defer func() {
		const want = `the calls "skim" and "skim again" both take a protocol.SkimRequest; give each a request type of its own`
		if got := fmt.Sprint(recover()); got != want {
			t.Errorf("got the panic %s", got)
		}
	}()
	declare[SkimRequest, Nothing]("skim again")
}
