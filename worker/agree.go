package worker

import (
	"sync"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/control"
	"github.com/xgbrun/xgbrun/internal/cuts"
)

// agree helps the coordinator to find the cuts and to form the ring, until it says to build.
func (t *trainer) agree() (control.Build, error) {
	var answer any = t.survey()
	for {
		request, err := exchange[any](t.worker, answer)
		if err != nil {
			return control.Build{}, err
		}
		switch request := request.(type) {
		case control.Draw:
			answer = t.draw(request)
		case control.Listen:
			answer, err = t.reservePort()
		case control.Probe:
			answer, err = control.Ready{}, t.probe(request.Peers)
		case control.Build:
			return request, nil
		default:
			err = unexpected(request)
		}
		if err != nil {
			return control.Build{}, err
		}
	}
}

func (t *trainer) survey() control.Survey {
	var survey control.Survey
	if train := t.sets[0]; t.agreed.Profiles {
		survey.Profiles = make([]cuts.Profile, len(train.Features))
		t.inParallel(len(train.Features), func(f int) {
			if !train.Features[f].Categorical {
				survey.Profiles[f] = cuts.Survey(train.Spool.Column(f), train.weights(), t.plan.Params.MaxBin())
			}
		})
	}
	for i, s := range t.sets {
		part := control.SetSurvey{Fingerprints: make([]uint64, len(s.columns)), Unseen: map[string]int64{}}
		t.inParallel(len(s.columns), func(c int) { part.Fingerprints[c] = s.dice.Fingerprint(s.Spool.Column(c)) })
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

func (t *trainer) draw(request control.Draw) control.Sample {
	train, sample := t.sets[0], control.Sample{Values: make([]control.Floats, len(request.Rates))}
	t.inParallel(len(request.Rates), func(i int) {
		sample.Values[i] = cuts.Draw(train.Spool.Column(request.First+i), train.weights(), train.dice, request.Rates[i])
	})
	return sample
}

func (t *trainer) inParallel(n int, do func(i int)) {
	var tasks sync.WaitGroup
	threads := t.plan.Worker.Threads
	for first := range min(threads, n) {
		tasks.Go(func() {
			for i := first; i < n; i += threads {
				do(i)
			}
		})
	}
	tasks.Wait()
}
