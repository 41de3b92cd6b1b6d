package tasks

import (
	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/train/cuts"
)

// binsPerDraw bounds the bins for which samples are drawn at one time, and so the memory of the samples.
const binsPerDraw = 16 * 256

// agreeBins returns the edges of each feature's bins. They depend on the rows, but not on how those are split.
func agreeBins(g *group.Group, data dataset, s survey, maxBin int) ([][]float32, error) {
	profiles := make([]cuts.Profile, len(data.specs[0].Roles.Features))
	for _, reply := range s {
		for f, profile := range reply.Profiles {
			profiles[f] = profiles[f].Merge(profile, maxBin)
		}
	}

	edges := make([][]float32, len(profiles))
	for first := 0; first < len(profiles); {
		request := protocol.DrawRequest{First: first, Rates: samplingRates(profiles[first:], maxBin)}
		samples, err := group.AskAll(g, data.plan.working, protocol.Draw, request)
		if err != nil {
			return nil, err
		}
		parallel.For(len(request.Rates), len(g.Members()[0].Allotment.CPUs), func(i int) {
			parts := make([][]float32, len(samples))
			for w, sample := range samples {
				parts[w] = sample.Values[i]
			}
			edges[first+i] = cuts.Edges(profiles[first+i], parts, maxBin)
		})
		first += len(request.Rates)
	}
	return edges, nil
}

// samplingRates returns the rates of as many of the first features as fit in one draw.
func samplingRates(profiles []cuts.Profile, maxBin int) []float64 {
	var rates []float64
	bins := 0
	for _, profile := range profiles {
		if bins >= binsPerDraw {
			break
		}
		rate := profile.Rate(maxBin)
		rates = append(rates, rate)
		if rate > 0 {
			bins += maxBin
		}
	}
	return rates
}
