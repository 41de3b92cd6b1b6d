// Package parallel spreads a loop over a worker's threads.
package parallel

import (
	"sync"
	"sync/atomic"
)

// For calls do with each number below n, on up to threads goroutines, and waits for all.
func For(n, threads int, do func(i int)) {
	var next atomic.Int64
	var tasks sync.WaitGroup
	for range min(threads, n) {
		tasks.Go(func() {
			for {
				i := int(next.Add(1)) - 1
				if i >= n {
					return
				}
				do(i)
			}
		})
	}
	tasks.Wait()
}
