package plugin

import (
	"github.com/xgbrun/xgbrun/job"
	"github.com/xgbrun/xgbrun/plugin/internal/pb"
)

// encodeRank and decodeRank keep nil, which stands for a whole job.
func encodeRank(r *job.Rank) *pb.Rank {
	if r == nil {
		return nil
	}
	return &pb.Rank{
		Index: int32(r.Index), WorldSize: int32(r.WorldSize), Env: &pb.Env{Tracker: r.Tracker, Secret: r.Secret},
		Node: r.Node, Advertise: r.Advertise, Cores: int32(r.Cores),
	}
}

func decodeRank(r *pb.Rank) *job.Rank {
	if r == nil {
		return nil
	}
	return &job.Rank{
		Index: int(r.Index), WorldSize: int(r.WorldSize), Tracker: r.Env.GetTracker(), Secret: r.Env.GetSecret(),
		Node: r.Node, Advertise: r.Advertise, Cores: int(r.Cores),
	}
}
