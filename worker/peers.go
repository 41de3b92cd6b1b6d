package worker

import (
	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/job"
)

// ringPeers is the exact.Peers of the library's ring.
type ringPeers struct {
	thread *cgo.Thread
	worker job.Worker
	// alone says that no other worker has training rows.
	alone bool
	// err is that of the first collective that failed. No further one is tried.
	err error
}

func (p *ringPeers) Sum(values []int64) { p.reduce(values, cgo.Sum) }
func (p *ringPeers) Max(values []int64) { p.reduce(values, cgo.Max) }

func (p *ringPeers) reduce(values []int64, reduction cgo.Reduction) {
	if p.err == nil && !p.alone {
		p.err = cgo.Allreduce(p.thread, values, reduction)
	}
}

func (p *ringPeers) Place() (place, places int) {
	if p.alone {
		return 0, 1
	}
	return p.worker.Rank, p.worker.WorldSize
}
