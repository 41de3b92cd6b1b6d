package job

import (
	"fmt"
)

// ErrorKind says what a caller can do about an Error.
type ErrorKind string

const (
	// ErrorInput means that the job or its data is at fault. Running it again will not help.
	ErrorInput ErrorKind = "input"
	// ErrorLost means that a worker was killed, frozen or cut off. The job is worth running again.
	ErrorLost ErrorKind = "lost"
	// ErrorCancelled means that the caller's context ended.
	ErrorCancelled ErrorKind = "cancelled"
	// ErrorFailed is any other failure, such as a missing library or a full disk.
	ErrorFailed ErrorKind = "failed"
)

// Error is the root cause of a job's failure.
type Error struct {
	Kind ErrorKind `json:"kind"`
	// Message says what is wrong and, where we know, what to do.
	Message string `json:"message"`
	// Rank and Host identify the worker. Host is empty, and Rank means nothing, if no one worker is concerned.
	Rank int    `json:"rank"`
	Host string `json:"host,omitempty"`
	// File, Column and Row locate bad data, as far as they are set. File is a path or
	// the name of a partition, and rows count from 1 in each.
	File   string `json:"file,omitempty"`
	Column string `json:"column,omitempty"`
	Row    int64  `json:"row,omitempty"`

	// Err is the error behind this one, if it arose in the same process.
	Err error `json:"-"`
}

// Error gives one sentence. For bad input it leaves the worker out, so that the text is the same whichever rank
// found the fault.
func (e *Error) Error() string {
	text := e.Message
	switch {
	case e.File != "" && e.Row > 0:
		text = fmt.Sprintf("%s, row %d: %s", e.File, e.Row, text)
	case e.File != "":
		text = e.File + ": " + text
	}
	if e.Host != "" && e.Kind != ErrorInput {
		text = fmt.Sprintf("rank %d on %s: %s", e.Rank, e.Host, text)
	}
	return text
}

// Unwrap returns Err. For ErrorCancelled that is the context's error.
func (e *Error) Unwrap() error { return e.Err }
