package driver

import "time"

// payoffMargin is how many times the saving must exceed the reload. The saving is an upper bound,
// since rounds seldom speed up in proportion to the workers.
const payoffMargin = 2

// pace is what one attempt has shown of the job's speed.
type pace struct {
	// began is when its workers were started. first and last are when it finished those rounds.
	began, first, last time.Time
	rounds             int
}

func (p *pace) finishRound(now time.Time) {
	if p.rounds == 0 {
		p.first = now
	}
	p.last = now
	p.rounds++
}

// reload returns what starting again costs. It counts the first round, which prepares much for the others.
func (p *pace) reload() time.Duration {
	if p.rounds == 0 {
		return 0
	}
	return p.first.Sub(p.began)
}

// outlook is the training that a job still has before it.
type outlook struct {
	// round is the last one finished. lastRound and earlyStopping are the job's settings.
	round, lastRound, earlyStopping int
	// deadline, if set, is when training must end.
	deadline time.Time
}

// roundsLeft guesses that a job with early stopping goes on for as long again, or for its patience if that is more.
func (o outlook) roundsLeft() int {
	left := o.lastRound - o.round
	if o.earlyStopping > 0 {
		return min(left, max(o.round, o.earlyStopping))
	}
	return left
}

// paysToGrow reports whether a job on so many workers should start again with some more.
func (p *pace) paysToGrow(ahead outlook, workers, more int) bool {
	if p.rounds < 2 { // The time of a round is not known yet.
		return false
	}
	perRound := p.last.Sub(p.first).Seconds() / float64(p.rounds-1)
	secondsLeft := perRound * float64(ahead.roundsLeft())
	if !ahead.deadline.IsZero() {
		secondsLeft = min(secondsLeft, ahead.deadline.Sub(p.last).Seconds())
	}
	saving := secondsLeft * float64(more) / float64(workers+more)
	return saving > payoffMargin*p.reload().Seconds()
}

const (
	// shortStay is in units of what a change of hosts costs. A host that leaves sooner than that has flapped.
	shortStay      = 6
	longestHoldOff = 30 * time.Minute
)

// flapping is the record of a host that comes and goes. Each time that it lets the job down, it waits twice as long.
type flapping struct {
	// joined is when it was last taken in, if ever.
	joined time.Time
	// holdOff is how long it must have been back before the job starts again for its sake.
	holdOff time.Duration
	// barredUntil keeps a host that could not be taken in from being tried at every restart.
	barredUntil time.Time
}

// leave notes that the host is gone. cost is what a change of hosts costs the job.
func (f *flapping) leave(now time.Time, cost time.Duration) {
	if f.joined.IsZero() || now.Sub(f.joined) >= shortStay*cost {
		f.holdOff = 0
		return
	}
	f.backOff(cost)
}

// failToJoin notes that the host was back, but the job did not work with it.
func (f *flapping) failToJoin(now time.Time, cost time.Duration) {
	f.backOff(cost)
	f.barredUntil = now.Add(f.holdOff)
}

func (f *flapping) backOff(cost time.Duration) {
	f.holdOff = max(cost, min(2*f.holdOff, longestHoldOff))
}
