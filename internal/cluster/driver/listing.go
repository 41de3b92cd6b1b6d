package driver

import (
	"maps"

	"github.com/xgbrun/xgbrun/internal/protocol"
)

// listing is the files that a job has started with. It outlives the attempts, so that a restart reads the same ones.
type listing struct {
	// byDisk is as protocol.Lead takes it.
	byDisk map[int]protocol.KeptFiles
}

// keep adds what the coordinator has learned of one disk.
func (l *listing) keep(news protocol.KeptFiles) {
	if l.byDisk == nil {
		l.byDisk = map[int]protocol.KeptFiles{}
	}
	if news.Pins == nil {
		news.Pins = l.byDisk[news.Disk].Pins
	}
	l.byDisk[news.Disk] = news
}

// forLead returns a copy, since a Lead may still be on its way when more is kept.
func (l *listing) forLead() map[int]protocol.KeptFiles { return maps.Clone(l.byDisk) }
