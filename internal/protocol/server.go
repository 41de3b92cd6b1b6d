package protocol

import (
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
)

// Call is one thing that a worker can be asked. The coordinator makes it with group.Ask, and a worker
// answers it with Handle. No two calls share a Request type: it is what tells them apart on the wire.
type Call[Request, Reply any] struct{ *declaration }

type declaration struct {
	name  string
	reply reflect.Type
	// earlier, if set, is a call that the worker must have answered before this one.
	earlier *declaration
}

// declared has every call, by the type of its request.
var declared = map[reflect.Type]*declaration{}

// Nothing is the reply to a call that only has to succeed.
type Nothing struct{}

func declare[Request, Reply any](name string) Call[Request, Reply] {
	var request Request
	var reply Reply
	if other, taken := declared[reflect.TypeOf(request)]; taken {
		panic(fmt.Sprintf("the calls %q and %q both take a %T; give each a request type of its own", other.name, name, request))
	}
	gob.Register(request)
	gob.Register(reply)
	call := Call[Request, Reply]{&declaration{name: name, reply: reflect.TypeOf(reply)}}
	declared[reflect.TypeOf(request)] = call.declaration
	return call
}

// anyCall is a Call of any types.
type anyCall interface{ declared() *declaration }

func (d *declaration) declared() *declaration { return d }

// after makes workers refuse the call until they have answered an earlier one, whose results it needs.
func (c Call[Request, Reply]) after(earlier anyCall) Call[Request, Reply] {
	c.earlier = earlier.declared()
	return c
}

// Name returns the name of the call.
func (d *declaration) Name() string { return d.name }

// Handle makes a server answer the call with handler.
func (c Call[Request, Reply]) Handle(server *Server, handler func(Request) (Reply, error)) {
	server.handlers[c.declaration] = func(request any) (any, error) { return handler(request.(Request)) }
}

// Server is a worker's table of handlers. It answers one call at a time.
type Server struct {
	handlers map[*declaration]func(request any) (reply any, err error)
	answered map[*declaration]bool
}

// NewServer returns a server without handlers.
func NewServer() *Server {
	return &Server{handlers: map[*declaration]func(any) (any, error){}, answered: map[*declaration]bool{}}
}

// Answer passes a request to the handler of its call.
func (s *Server) Answer(request any) (reply any, err error) {
	call, known := declared[reflect.TypeOf(request)]
	switch {
	case !known:
		return nil, fmt.Errorf("internal error: a %T is not the request of any call", request)
	case s.handlers[call] == nil:
		return nil, fmt.Errorf("internal error: the worker has no handler for the call %q", call.name)
	case call.earlier != nil && !s.answered[call.earlier]:
		return nil, fmt.Errorf("internal error: the call %q came before %q", call.name, call.earlier.name)
	}
	reply, err = s.handlers[call](request)
	if err != nil {
		return nil, err
	}
	s.answered[call] = true
	return reply, nil
}

// Unhandled returns the names of the calls that have no handler, in order.
func (s *Server) Unhandled() []string {
	var names []string
	for _, call := range declared {
		if s.handlers[call] == nil {
			names = append(names, call.name)
		}
	}
	slices.Sort(names)
	return names
}
