package protocol

import "github.com/xgbrun/xgbrun/internal/train/rolling"

// CountTimesRequest has ascending times, between which the rows are to be counted.
type CountTimesRequest struct{ Edges []rolling.Time }

// CountTimesReply has one bucket more than there are edges.
type CountTimesReply struct{ Buckets []rolling.Bucket }

// FindCategoriesRequest names a rolling fold.
type FindCategoriesRequest struct{ Window rolling.Window }

// FindCategoriesReply has an entry for each feature. That of a categorical one says for each code whether a training row has it.
type FindCategoriesReply struct{ Used [][]bool }
