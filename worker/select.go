package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/subset"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/partition"
)

// withFilters gives the sets their selectors. With ValidWhere it adds the validation set, which has the first set's partitions.
func withFilters(sets []openedSet, input protocol.Input) ([]openedSet, error) {
	where, validWhere, err := input.Predicates()
	if err != nil || !input.Filters() {
		return sets, err
	}
	for _, set := range sets {
		if err := fault.All(checkFilter("--where", where, set.frame), checkFilter("--valid-where", validWhere, set.frame)); err != nil {
			return nil, err
		}
	}
	predicates := slices.Repeat([]*filter.Predicate{where}, len(sets))
	if validWhere != nil {
		sets = append(sets, sets[0])
		predicates = []*filter.Predicate{filter.And(where, filter.NotTrue(validWhere)), filter.And(where, validWhere)}
	}
	for i := range sets {
		if sets[i].selectors, err = subset.Where(sets[i].frame, predicates[i]); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// checkFilter checks a predicate, which may be nil, against the columns of a frame.
func checkFilter(flag string, predicate *filter.Predicate, frame partition.Frame) error {
	if predicate == nil {
		return nil
	}
	_, err := subset.Where(frame, predicate)
	if err == nil {
		return nil
	}
	problem := fault.From(err)
	// If other partitions have the column, the layout knows how to say so.
	if errors.Is(err, filter.ErrNoColumn) {
		columns := layout.Of(frame).Columns
		at := slices.IndexFunc(columns, func(c layout.Column) bool { return c.Name == problem.Column })
		if at >= 0 && columns[at].Conflict != nil {
			return columns[at].Conflict
		}
	}
	problem.Message = flag + ": " + problem.Message
	return problem
}

// stretch is some blocks of a partition, which one thread of one worker counts.
type stretch struct {
	// key is its entry in protocol.Counts.
	key      string
	selector *subset.Selector
	from, to int
	rows     int64
}

// stretchesOf cuts the partitions of a set, in the same way on all workers. The set has the number n.
func stretchesOf(n int, set openedSet) (stretches []stretch) {
	const fewestRows = 1 << 17
	for i, selector := range set.selectors {
		if selector == nil {
			continue
		}
		info := set.frame[i].Info()
		next := stretch{selector: selector}
		for b, rows := range info.Blocks {
			next.rows += rows
			if next.rows >= fewestRows || b == len(info.Blocks)-1 {
				next.to = b + 1
				next.key = fmt.Sprintf("%d %d %q %q %d %d", n, i, info.Name, info.Digest, next.from, next.to)
				stretches = append(stretches, next)
				next = stretch{selector: selector, from: b + 1}
			}
		}
	}
	return stretches
}

// countStretches adds the counts of some stretches, as far as it can. It returns the first error in their order.
func countStretches(ctx context.Context, stretches []stretch, into protocol.Counts) error {
	counts := make([][]int64, len(stretches))
	errs := make([]error, len(stretches))
	parallel.For(len(stretches), runtime.GOMAXPROCS(0), func(i int) {
		counts[i], errs[i] = stretches[i].selector.Count(ctx, stretches[i].from, stretches[i].to)
	})
	for i, s := range stretches {
		if errs[i] != nil {
			return errs[i]
		}
		into[s.key] = counts[i]
	}
	return nil
}

// count finds how many rows the job's filters leave in this worker's part of each set. It leaves errors for open to find.
func (w *worker) count(request protocol.CountRequest) (protocol.CountReply, error) {
	reply := protocol.CountReply{Counts: protocol.Counts{}}
	_ = w.openSets(request.Skimmed)
	for n, set := range w.opened {
		share := parallel.Share(stretchesOf(n, set), func(s stretch) int64 { return s.rows }, request.Part, request.Parts)
		_ = countStretches(w.session.Context(), share, reply.Counts)
	}
	return reply, nil
}

// applyFilters returns the rows that the filters leave of each set. It counts those that known has no counts of.
func applyFilters(ctx context.Context, sets []openedSet, known protocol.Counts) ([]partition.Frame, error) {
	if known == nil {
		known = protocol.Counts{}
	}
	frames := make([]partition.Frame, len(sets))
	for n, set := range sets {
		stretches := stretchesOf(n, set)
		uncounted := slices.DeleteFunc(slices.Clone(stretches), func(s stretch) bool { return known[s.key] != nil })
		if err := countStretches(ctx, uncounted, known); err != nil {
			return nil, err
		}
		counts := map[*subset.Selector][]int64{}
		for _, s := range stretches {
			counts[s.selector] = append(counts[s.selector], known[s.key]...)
		}
		frames[n] = slices.Clone(set.frame)
		for i, selector := range set.selectors {
			if selector != nil {
				frames[n][i] = selector.Partition(counts[selector])
			}
		}
	}
	return frames, nil
}
