// Package rootcause picks the one failure to show the user, out of all that a group reports.
//
// One fault sets off many reports: when a worker dies, each of its peers loses a connection. Reports
// arrive in no reliable order, and clocks differ between machines, so the choice goes by their kind:
//
//   - A secondary report, of a broken connection, gives way to any that is not.
//   - Bad input gives way to bad input on a lower rank. That comes earlier in the data,
//     so it is what a single worker would have reported.
//   - Otherwise the first report stands.
//
// The coordinator uses a Picker on what the workers tell it, and the driver on what it hears from the
// coordinator and sees of the processes. A Picker has no clock: its user limits the wait for it to settle.
package rootcause

import (
	"github.com/xgbrun/xgbrun/job"
)

// Report is one account of what went wrong.
type Report struct {
	// Rank is the worker that the report came from.
	Rank int
	Err  *job.Error
	// Secondary marks a broken connection, whose cause probably lies elsewhere.
	Secondary bool
}

// Picker weighs reports as they arrive. Its zero value is ready to use.
type Picker struct {
	cause *Report
	// awaited has the ranks that are still working on a request, and so may yet report bad input.
	awaited map[int]bool
}

// Await notes that a rank is working on a request.
func (p *Picker) Await(rank int) {
	if p.awaited == nil {
		p.awaited = map[int]bool{}
	}
	p.awaited[rank] = true
}

// Answered notes that a rank has finished its request without a failure.
func (p *Picker) Answered(rank int) { delete(p.awaited, rank) }

// Add weighs a report, and returns whether it is the best so far.
func (p *Picker) Add(report Report) bool {
	delete(p.awaited, report.Rank)
	if p.cause != nil && !report.explainsBetterThan(*p.cause) {
		return false
	}
	p.cause = &report
	return true
}

func (r Report) explainsBetterThan(other Report) bool {
	switch {
	case r.Secondary:
		return false
	case other.Secondary:
		return true
	}
	return r.Err.Kind == job.ErrorInput && other.Err.Kind == job.ErrorInput && r.Rank < other.Rank
}

// Settled reports whether there is a cause, and no better one can be on its way.
func (p *Picker) Settled() bool {
	if p.cause == nil || p.cause.Secondary {
		return false
	}
	if p.cause.Err.Kind != job.ErrorInput {
		return true
	}
	for rank := range p.awaited {
		if rank < p.cause.Rank {
			return false
		}
	}
	return true
}

// Cause returns the best report so far. There must have been one.
func (p *Picker) Cause() Report { return *p.cause }
