package worker

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/cuts"
)

// survey describes the values of each set, for the coordinator to identify the data and to cut the bins.
func (w *worker) survey(request protocol.SurveyRequest) (reply protocol.SurveyReply, err error) {
	w.meter.endPhase("scan")
	sets, threads := w.dataset.sets, w.dataset.plan.Worker.Threads
	sets[0].weightClasses(request.ClassWeights)
	if request.Profiles {
		reply.Profiles = make([]cuts.Profile, len(sets[0].Features))
	}
	reply.Sets = []protocol.SetStats{sets[0].survey(threads, reply.Profiles, request.MaxBin)}
	for _, valid := range sets[1:] {
		reply.Sets = append(reply.Sets, valid.survey(threads, nil, 0))
	}
	return reply, nil
}

// survey goes through each column once. If profiles is not nil, it fills in those of the numeric features on the way.
func (s *set) survey(threads int, profiles []cuts.Profile, maxBin int) protocol.SetStats {
	s.missing = make([]int64, len(s.Features))
	stats := protocol.SetStats{Fingerprints: make([]uint64, len(s.columns)), Missing: s.missing, Unseen: map[string]int64{}}
	parallel.For(len(s.columns), threads, func(c int) {
		defer s.Spool.Rest()
		values, weights, hashes := s.column(c)
		stats.Fingerprints[c] = hashes.Fingerprint(values)
		if c >= len(s.Features) {
			return
		}
		s.missing[c] = int64(s.Spool.Rows()-len(values)) + countMissing(values)
		if profiles != nil && !s.Features[c].Categorical {
			profiles[c] = cuts.ProfileOf(values, weights, maxBin)
		}
	})
	stats.Fingerprints = append(stats.Fingerprints, s.queryFingerprint())
	for _, column := range s.columns {
		if column.Dictionary != nil && column.Dictionary.Unseen() > 0 {
			stats.Unseen[column.Name] = column.Dictionary.Unseen()
		}
	}
	return stats
}

// queryFingerprint identifies the rows at which queries start.
func (s *set) queryFingerprint() uint64 {
	var sum uint64
	start := 0
	for _, size := range s.Groups {
		sum += uint64(s.Hashes[start])
		start += int(size)
	}
	return sum
}

func countMissing(values []float32) (n int64) {
	for _, v := range values {
		if math.IsNaN(float64(v)) {
			n++
		}
	}
	return n
}

// draw samples the training values of some features.
func (w *worker) draw(request protocol.DrawRequest) (protocol.DrawReply, error) {
	train := w.dataset.sets[0]
	samples := make([]protocol.Floats, len(request.Rates))
	parallel.For(len(request.Rates), w.dataset.plan.Worker.Threads, func(i int) {
		defer train.Spool.Rest()
		values, weights, hashes := train.column(request.First + i)
		samples[i] = cuts.Draw(values, weights, hashes, request.Rates[i])
	})
	return protocol.DrawReply{Values: samples}, nil
}
