// Package launch starts worker processes: here, through agents, or over ssh. It
// has both ends of each of those paths, and knows nothing of what workers do.
//
// A worker is always a go-plugin child of something on its own machine. An agent
// is a gRPC server that starts such children and relays their streams; over ssh,
// an agent runs on the standard input and output of the connection.
package launch

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/xgbrun/xgbrun/job"
)

// Host starts workers on one machine.
type Host interface {
	// Start returns the stream to a new worker. ctx bounds only the start. Closing
	// the stream kills the worker, and a failed read tells how it ended.
	Start(ctx context.Context) (io.ReadWriteCloser, error)
	// Confirm says that the job has the hosts that it needs, so that no other should wait for this one. See Leases.
	Confirm()
	// Err returns a loss once the connection has broken or fallen silent, and before that
	// ErrDraining if the agent is shutting down. Such an agent still starts this job's workers.
	Err() error
	// Close releases the machine.
	Close()
}

// Options is what connecting to a host may need.
type Options struct {
	// Binary is the program that hands over to package worker.
	Binary string
	// Lease identifies this job's claim on the host, across reconnections. Of two jobs that
	// want the same agents, all leases of one must sort before those of the other.
	Lease string
	// Heartbeat is the silence after which the host drops the claim.
	Heartbeat time.Duration
	// Bundle is the files to copy to a host that is reached by ssh.
	Bundle Bundle
	// Listener, if set, is a TCP socket of which a local worker inherits a copy.
	Listener net.Listener
}

// Route is a way to reach a host.
type Route int

// The routes.
const (
	Local Route = iota
	Agent
	SSH
)

// RouteTo returns the route that an address asks for, and the host's name or IP address in it.
func RouteTo(address string) (Route, string) {
	if address == "localhost" {
		return Local, address
	}
	if host, _, err := net.SplitHostPort(address); err == nil {
		return Agent, host
	}
	return SSH, strings.Trim(address[strings.LastIndexByte(address, '@')+1:], "[]")
}

// Connect reaches a host. ctx bounds the wait for its first answer, and copying bounds the copying
// of the Bundle after that. An error that is a loss may go away by trying again.
func Connect(ctx, copying context.Context, host job.Host, options Options) (Host, error) {
	route, _ := RouteTo(host.Address)
	switch route {
	case Agent:
		return dialAgent(ctx, host.Address, options)
	case SSH:
		return dialSSH(ctx, copying, host.Address, options)
	default:
		return local{binary: options.Binary, slot: Slot{Listens: options.Listener != nil}, listener: options.Listener}, nil
	}
}

// The variables that make a process a worker, or the agent at the far end of ssh.
const (
	roleVariable = "XGBRUN_ROLE"
	slotVariable = "XGBRUN_SLOT"
	roleWorker   = "worker"
	roleRelay    = "relay"
)

// Slot is what a worker is told by whoever started it on its machine. No driver has a say in it.
type Slot struct {
	// Node overrides the machine's name.
	Node string
	// Own and Driver are the two ends of the driver's connection.
	Own, Driver string
	// Confined limits reading to Roots, writing to OutputRoots, and scratch files to the machine's own folder for them.
	Confined    bool
	Roots       []string
	OutputRoots []string
	NoExec      bool
	// Listens says that the worker has inherited the socket for its coordinator.
	Listens bool
	// Folder is a private folder that the worker may make. It is removed when the worker ends, so it should hold little.
	Folder string
}

// Listener takes over the socket of a Slot that Listens.
func (Slot) Listener() (net.Listener, error) {
	file := os.NewFile(3, "listener")
	defer file.Close()
	return net.FileListener(file)
}

var serves atomic.Bool

// Serves reports whether this program has called Serve, and so can be its own worker.
func Serves() bool { return serves.Load() }

// Serve takes over the process if it was started by this package, and then never
// returns. work gets the stream to the driver; the process ends when it returns.
func Serve(work func(io.ReadWriteCloser, Slot)) {
	serves.Store(true)
	switch os.Getenv(roleVariable) {
	case roleWorker:
		var slot Slot
		if err := json.Unmarshal([]byte(os.Getenv(slotVariable)), &slot); err != nil {
			fatal(err)
		}
		serveWorker(slot.Folder, func(stream io.ReadWriteCloser) { work(stream, slot) })
	case roleRelay:
		if err := serveRelay(); err != nil {
			fatal(err)
		}
		os.Exit(0)
	}
}

func fatal(err error) {
	_, _ = io.WriteString(os.Stderr, "xgbrun: "+err.Error()+"\n")
	os.Exit(1)
}
