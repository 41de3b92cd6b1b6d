// Package parallel spreads a loop over a worker's threads.
package parallel

import (
	"sync"
	"sync/atomic"
)

// For calls do with each number below n, on up to threads goroutines, and waits for all. The caller's goroutine is one of them.
func For(n, threads int, do func(i int)) {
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
	var others sync.WaitGroup
	for range min(threads, n) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

// Spans is For over stretches of the numbers below n, for items that take too little time to hand out singly.
// Each thread gets several stretches, so that a slow one holds nobody up.
func Spans(n, threads int, do func(from, to int)) {
	const spansPerThread, shortest, longest = 16, 64, 1 << 13
	length := min(max(n/(spansPerThread*max(threads, 1)), shortest), longest)
	For((n+length-1)/length, threads, func(i int) { do(i*length, min((i+1)*length, n)) })
}
