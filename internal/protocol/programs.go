package protocol

import "github.com/xgbrun/xgbrun/job"

// RunRequest describes a program, and its place in the ring.
type RunRequest struct {
	Command []string
	Dir     string
	Worker  job.Worker
	Ticket  Ticket
}

// InvokeRequest describes a call of a Go function.
type InvokeRequest struct {
	Function string
	Argument []byte
	Worker   job.Worker
	// Ticket is nil for a worker that is alone, or in the ring already.
	Ticket *Ticket
	// Rows is the worker's part of the first set, by the queries in column Group if that is set.
	Rows  Assignment
	Group string
}

// InvokeReply has what the function returned.
type InvokeReply struct{ Value []byte }
