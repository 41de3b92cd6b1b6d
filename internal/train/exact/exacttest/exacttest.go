// Package exacttest runs several workers in one process, for tests.
package exacttest

import (
	"sync"

	"github.com/xgbrun/xgbrun/internal/train/exact"
)

// Run calls work on so many goroutines that are each other's peers, and waits for all.
func Run(workers int, work func(place int, peers exact.Peers)) {
	parts, done := make(chan []int64), make(chan struct{})
	var running sync.WaitGroup
	for place := range workers {
		running.Go(func() { work(place, peer{place, workers, parts, done}) })
	}
	running.Wait()
}

// Alone is the peers of a worker that has all rows.
var Alone exact.Peers = peer{places: 1}

// peer leaves each reduction to the first worker.
type peer struct {
	place, places int
	parts         chan []int64
	done          chan struct{}
}

func (p peer) Sum(values []int64)         { p.reduce(values, func(a, b int64) int64 { return a + b }) }
func (p peer) Max(values []int64)         { p.reduce(values, func(a, b int64) int64 { return max(a, b) }) }
func (p peer) Place() (place, places int) { return p.place, p.places }

func (p peer) reduce(own []int64, combine func(a, b int64) int64) {
	if p.place > 0 {
		p.parts <- own
		<-p.done
		return
	}
	others := make([][]int64, p.places-1)
	for i := range others {
		others[i] = <-p.parts
		for k, value := range others[i] {
			own[k] = combine(own[k], value)
		}
	}
	for _, other := range others {
		copy(other, own)
	}
	for range others {
		p.done <- struct{}{}
	}
}
