package tasks

import (
	"slices"

	"github.com/xgbrun/xgbrun/internal/coordinator/group"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
	"github.com/xgbrun/xgbrun/job"
)

// dataset is rows that the workers have decoded, with the same categories and classes on all.
type dataset struct {
	plan plan
	// specs has those of the plan, completed with what the rows hold.
	specs []*modelspec.Spec
	// found is what the rows of each working member hold. It is kept only for a search, which makes further specs.
	found []modelspec.Found
	// strataBefore has the Before of each working member's protocol.SplitRequest, if the job holds rows out.
	strataBefore [][]int64
	// windows and periods have that of each fold, if the folds roll.
	windows []rolling.Window
	periods []job.Period
}

// scan has the workers read their rows, and agrees on the categories and classes.
func scan(g *group.Group, p plan) (dataset, error) {
	replies, err := group.Ask(g, p.working, protocol.Scan, func(i int) protocol.ScanRequest { return p.scans[i] })
	if err != nil {
		return dataset{}, err
	}
	found := make([]modelspec.Found, len(replies))
	for i, reply := range replies {
		found[i] = reply.Found
	}
	data := dataset{plan: p}
	if p.job.slots > 0 {
		data.found = found
	}
	for _, spec := range p.specs {
		agreed, err := spec.Agree(found, p.rows[0])
		if err != nil {
			return dataset{}, err
		}
		data.specs = append(data.specs, agreed)
	}

	spec := data.specs[0]
	request := protocol.EncodeRequest{
		Features: spec.Roles.Features, Classes: spec.Classes, ClassValues: spec.ClassValues, Params: spec.Params,
	}
	for _, candidate := range data.specs {
		request.Metrics = append(request.Metrics, candidate.Metrics()...)
	}
	request.Metrics = slices.Compact(slices.Sorted(slices.Values(request.Metrics)))
	if _, err := group.AskAll(g, p.working, protocol.Encode, request); err != nil {
		return dataset{}, err
	}
	for _, note := range spec.Notes {
		g.Notef("%s", note)
	}
	if p.job.holdout.Time != "" {
		data.windows, data.periods, err = findPeriods(g, p)
	} else if p.job.holdout.Share() > 0 {
		data.strataBefore, err = countStrata(g, p, spec.Classifies())
	}
	return data, err
}
