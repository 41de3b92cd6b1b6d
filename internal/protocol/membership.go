package protocol

import (
	"encoding/gob"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/resources/cores"
	"github.com/xgbrun/xgbrun/job"
)

// This file has the messages by which a worker becomes part of the group, and of its ring.

func init() { gob.Register(Placed{}) }

// Join is a worker's first message to the coordinator.
type Join struct {
	// Index is the worker's place in Lead.Nodes.
	Index int
	PID   int
	// Library is the version of libxgboost, unless LibraryErr says why there is none.
	Library, LibraryErr string
	Allotment           cores.Allotment
	// Workers with one HostIndex see the same files.
	HostIndex int
	// Advertise, if set, is where peers reach the worker.
	Advertise string
	// Provides lists the Go code that the worker's program has, such as `objective "huber"`.
	Provides []string
	// Seat is set under a scheduler.
	Seat *Seat
}

// Provision returns an entry of Join.Provides.
func Provision(kind, name string) string { return kind + " " + strconv.Quote(name) }

// Placed tells a worker under a scheduler its place, and the first one's node.
type Placed struct {
	job.Placement
	First string
}

// Route is the way by which the libraries of a ring reach each other.
type Route int

const (
	// RoutePlain has them dial each other and the tracker across the network, without protection.
	RoutePlain Route = iota
	// RouteLoopback is for ranks that all share one loopback. Only the connections to the tracker are tunnelled.
	RouteLoopback
	// RouteTunnel carries all their connections through TLS.
	RouteTunnel
)

// ReservePortRequest is the request of ReservePort.
type ReservePortRequest struct {
	Route Route
	// Secret is behind the TLS of the tunnels and the tracker. It is the same for all rings of an attempt.
	Secret string
}

// ReservePortReply is the reply to ReservePort. On RouteLoopback there is no port.
type ReservePortReply struct{ Port int }

// ProbeRequest lists the ranks that the library will connect to from this worker.
type ProbeRequest struct{ Peers []Peer }

// Peer is a rank that another will connect to.
type Peer struct{ Name, Address string }

// Ticket admits a worker to the ring.
type Ticket struct {
	// An empty TrackerHost means the address at which the worker reached the coordinator.
	TrackerHost string
	TrackerPort int
	TaskID      string

	Route Route
	// Rank and Size are those in the ring, of which a worker without rows is no part.
	Rank, Size int
	// Peers has, on RouteTunnel, the address of each rank that the library may dial.
	Peers map[int]string
}
