package main

import (
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun"
	"github.com/xgbrun/xgbrun/job"
)

func (s *session) addRankFlags(flags *pflag.FlagSet) {
	s.given.Index = -1
	flags.Var(funcFlag{set: func(text string) (err error) {
		if s.given.Index, err = strconv.Atoi(text); err != nil || s.given.Index < 0 {
			return errors.New("it must be a whole number of at least 0")
		}
		return nil
	}}, "rank", "be rank `N` of a group that a scheduler starts (default: from its environment)")
	flags.Var(countFlag(&s.given.WorldSize, ""), "world-size", "that group has `N` ranks")
	flags.StringVar(&s.given.Tracker, "tracker", "", "its rank 0 listens at `HOST[:PORT]`")
	flags.StringVar(&s.given.Node, "node", "", "this rank's machine goes by `NAME`")
	flags.StringVar(&s.given.Advertise, "advertise", "", "the other ranks reach this one at `HOST`")
}

// findRank sets s.rank. A job that names its own workers or hosts ignores the scheduler's environment, unless a flag
// such as --rank is given.
func (s *session) findRank(cluster job.Cluster) (err error) {
	s.rank, err = xgbrun.FindRank(s.given)
	ownWorkers := cluster.Workers != 0 || len(cluster.Hosts) > 0
	rankFlagsGiven := s.given != job.Rank{Index: -1}
	if !ownWorkers || rankFlagsGiven {
		return err
	}
	if s.rank != nil {
		s.stderr.printf("warning: this is task %d of %d from %s, but --workers or --hosts makes each task a job of its own\n",
			s.rank.Index, s.rank.WorldSize, s.rank.Scheduler)
	}
	s.rank = nil
	return nil
}

// leads reports whether this process writes the job's outputs.
func (s *session) leads() bool { return s.rank == nil || s.rank.Index == 0 }
