// Package fault builds job.Error values.
package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/partition"
)

// Input reports a mistake in the job.
func Input(format string, args ...any) *job.Error {
	return &job.Error{Kind: job.ErrorInput, Message: fmt.Sprintf(format, args...)}
}

// File reports a problem with a file. column may be empty.
func File(file, column, format string, args ...any) *job.Error {
	err := Input(format, args...)
	err.File, err.Column = file, column
	return err
}

// Cell reports a bad value. index counts from 0 in the array at hand; whoever
// knows where that array came from completes the error with Locate.
func Cell(column string, index int, format string, args ...any) *job.Error {
	err := File("", column, format, args...)
	err.Row = int64(index) + 1
	return err
}

// Locate adds a file to an error about a batch, and counts its row from the start of that file.
// offset is the number of rows before the batch.
func Locate(err error, file string, offset int64) *job.Error {
	located := From(err)
	located.File = file
	if located.Row > 0 {
		located.Row += offset
	}
	return located
}

// LocateIn is Locate for a batch of a partition, which may leave out rows of its file. offset counts in the partition.
func LocateIn(err error, source partition.Info, offset int64) *job.Error {
	located := Locate(err, source.Name, offset)
	if located.Row > 0 && source.SourceRow != nil {
		located.Row = source.SourceRow(located.Row-1) + 1
	}
	return located
}

// Lost reports that a worker or a connection was lost. A restart may succeed.
func Lost(format string, args ...any) *job.Error {
	return &job.Error{Kind: job.ErrorLost, Message: fmt.Sprintf(format, args...)}
}

// Failed reports a failure that is neither the input's fault nor worth a restart.
func Failed(format string, args ...any) *job.Error {
	return &job.Error{Kind: job.ErrorFailed, Message: fmt.Sprintf(format, args...)}
}

// Cancelled reports that ctx has ended.
func Cancelled(ctx context.Context) *job.Error {
	return &job.Error{Kind: job.ErrorCancelled, Message: "the job was stopped: " + context.Cause(ctx).Error(), Err: ctx.Err()}
}

// From returns a copy of the job.Error in err, or else describes err as a failure.
// The result holds only plain values, so it can be sent to another process.
func From(err error) *job.Error {
	if known, ok := errors.AsType[*job.Error](err); ok {
		plain := *known
		plain.Err = nil
		return &plain
	}
	return Failed("%v", err)
}

// At is From, and names the worker unless the error already names one.
func At(err error, rank int, host string) *job.Error {
	placed := From(err)
	if placed.Host == "" {
		placed.Rank, placed.Host = rank, host
	}
	return placed
}

// IsLost reports whether err is a loss.
func IsLost(err error) bool {
	return err != nil && From(err).Kind == job.ErrorLost
}

// IsInput reports whether err is the input's fault.
func IsInput(err error) bool {
	return err != nil && From(err).Kind == job.ErrorInput
}
