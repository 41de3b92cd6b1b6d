package worker

import "github.com/xgbrun/xgbrun/cgo"

// ringPeers is the exact.Peers of the library's ring.
type ringPeers struct {
	thread *cgo.Thread
	// place is the worker's in the ring, which has size workers.
	place, size int
	// err is that of the first collective that failed. No further one is tried.
	err error
}

func (p *ringPeers) Sum(values []int64) { p.reduce(values, cgo.Sum) }
func (p *ringPeers) Max(values []int64) { p.reduce(values, cgo.Max) }

func (p *ringPeers) reduce(values []int64, reduction cgo.Reduction) {
	if p.err == nil && p.size > 1 {
		p.err = cgo.Allreduce(p.thread, values, reduction)
	}
}

func (p *ringPeers) Place() (place, places int) { return p.place, p.size }
