package worker

import (
	"math"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/cuts"
	"github.com/xgbrun/xgbrun/internal/parallel"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// agree helps the coordinator to find the cuts and to form the ring, until it says to build.
func (t *trainer) agree() (protocol.Build, error) {
	t.meter.book("scan")
	defer t.meter.book("agree")
	var answer any = t.survey()
	for {
		request, err := exchange[any](t.worker, answer)
		if err != nil {
			return protocol.Build{}, err
		}
		switch request := request.(type) {
		case protocol.Draw:
			answer = t.draw(request)
		case protocol.Listen:
			answer, err = t.reservePort()
		case protocol.Probe:
			answer, err = protocol.Ready{}, t.probe(request.Peers)
		case protocol.Build:
			return request, nil
		default:
			err = unexpected(request)
		}
		if err != nil {
			return protocol.Build{}, err
		}
	}
}

func (t *trainer) survey() protocol.Survey {
	var survey protocol.Survey
	features := t.sets[0].Features
	if t.agreed.Profiles {
		survey.Profiles = make([]cuts.Profile, len(features))
	}
	for i, s := range t.sets {
		s.missing = make([]int64, len(features))
		part := protocol.SetSurvey{Rows: int64(s.Spool.Rows()), Fingerprints: make([]uint64, len(s.columns)), Missing: s.missing, Unseen: map[string]int64{}}
		parallel.For(len(s.columns), t.plan.Worker.Threads, func(c int) {
			defer s.Spool.Rest()
			values, weights, d := s.column(c)
			if part.Fingerprints[c] = d.Fingerprint(values); c >= len(features) {
				return
			}
			s.missing[c] = int64(s.Spool.Rows()-len(values)) + countMissing(values)
			if i == 0 && t.agreed.Profiles && !features[c].Categorical {
				survey.Profiles[c] = cuts.Survey(values, weights, t.plan.Params.MaxBin())
			}
		})
		var boundaries, row uint64
		for _, size := range s.Groups {
			boundaries, row = boundaries+uint64(s.dice[row]), row+uint64(size)
		}
		part.Fingerprints = append(part.Fingerprints, boundaries)
		for _, column := range s.columns {
			if column.Dictionary != nil && column.Dictionary.Unseen() > 0 {
				part.Unseen[column.Name] = column.Dictionary.Unseen()
			}
		}
		if i > 0 && t.agreed.Labels {
			for _, labels := range s.field(cgo.Label) {
				part.Labels = append(part.Labels, labels)
			}
			part.Weights = s.weights()
		}
		survey.Sets = append(survey.Sets, part)
	}
	return survey
}

func (t *trainer) draw(request protocol.Draw) protocol.Sample {
	train, sample := t.sets[0], protocol.Sample{Values: make([]protocol.Floats, len(request.Rates))}
	parallel.For(len(request.Rates), t.plan.Worker.Threads, func(i int) {
		defer train.Spool.Rest()
		values, weights, d := train.column(request.First + i)
		sample.Values[i] = cuts.Draw(values, weights, d, request.Rates[i])
	})
	return sample
}

func countMissing(values []float32) (n int64) {
	for _, v := range values {
		if math.IsNaN(float64(v)) {
			n++
		}
	}
	return n
}
