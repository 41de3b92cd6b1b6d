// Package parallel spreads a loop over a worker's threads.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Team calls work on each of its threads at once, and waits for all. A nil Team is the caller's thread alone.
type Team func(work func())

// Goroutines returns a team of so many goroutines, of which the caller's is one.
func Goroutines(threads int) Team {
	return func(work func()) {
		var others sync.WaitGroup
		for range threads - 1 {
			others.Go(work)
		}
		work()
		others.Wait()
	}
}

// For calls do with each number below n, on up to threads goroutines, and waits for all.
func For(n, threads int, do func(i int)) { Goroutines(min(threads, n)).each(n, do) }

// Spans calls do with stretches of the numbers below n, for items that take too little time to hand out singly.
// The stretches are many, so that a slow thread holds nobody up, and short, so that their items stay in the CPU's cache.
func (t Team) Spans(n int, do func(from, to int)) {
	const spans, shortest, longest = 64, 64, 1 << 13
	length := min(max(n/spans, shortest), longest)
	t.each((n+length-1)/length, func(i int) { do(i*length, min((i+1)*length, n)) })
}

func (t Team) each(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for {
			i := int(next.Add(1)) - 1
			if i >= n {
				return
			}
			do(i)
		}
	}
	if t == nil || n <= 1 {
		work()
		return
	}
	t(work)
}
