package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/xgbrun/xgbrun/internal/cluster/hostlist"
	"github.com/xgbrun/xgbrun/job"
)

// funcFlag is a flag whose text is parsed by the function set. --help shows fallback as its default, and kind as its type.
type funcFlag struct {
	set            func(string) error
	fallback, kind string
}

func (p funcFlag) Set(text string) error { return p.set(text) }
func (p funcFlag) String() string        { return p.fallback }
func (p funcFlag) Type() string          { return cmp.Or(p.kind, "value") }

// countFlag is a flag for a number of at least 1. It refuses 0, which in a job would silently mean the default.
func countFlag(target *int, fallback string) funcFlag {
	return funcFlag{fallback: fallback, set: func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < 1 {
			return errors.New("it must be a whole number of at least 1")
		}
		return nil
	}}
}

func addPlacementFlags(flags *pflag.FlagSet, c *job.Cluster) {
	flags.Var(countFlag(&c.Workers, "1"), "workers", "run `N` local worker processes")
	flags.Var(funcFlag{set: func(text string) (err error) {
		c.Hosts, err = hostlist.Read(text)
		return err
	}}, "hosts", "run on the hosts in `FILE`, or in a list with commas: NAME for ssh, HOST:PORT for an agent")
	flags.Var(countFlag(&c.Threads, ""), "threads", "give each worker `N` threads (default: its core allotment)")
	flags.StringVar((*string)(&c.Ring), "ring", string(job.RingTLS), "carry libxgboost's traffic between hosts by `KIND`: tls or plain")
	flags.StringVar(&c.Interface, "interface", "", "have workers talk over the network interface `NAME`")
	flags.Var(funcFlag{set: func(text string) error {
		first, last, _ := strings.Cut(text, "-")
		low, errLow := strconv.Atoi(first)
		high, errHigh := strconv.Atoi(last)
		c.Ports = job.PortRange{First: low, Last: high}
		if errLow != nil || errHigh != nil {
			return errors.New("it must be a range such as 9100-9120")
		}
		return nil
	}}, "ports", "have workers listen within `FIRST-LAST`")
	flags.DurationVar(&c.JoinTimeout, "join-timeout", 0,
		fmt.Sprintf("wait this long for hosts to answer and workers to meet (default %v, or %v under a scheduler)",
			job.DefaultJoinTimeout, job.DefaultRankJoinTimeout))
	flags.DurationVar(&c.HeartbeatTimeout, "heartbeat-timeout", job.DefaultHeartbeatTimeout,
		"count a worker as lost after this much silence")
}

// overrideWorkers removes both the workers and the hosts of a job file if either is given as a flag.
func overrideWorkers(c *job.Cluster, given func(flag string) bool) {
	if given("workers") || given("hosts") {
		c.Workers, c.Hosts = 0, nil
	}
}

func addDataFlags(flags *pflag.FlagSet, c *job.Cluster) {
	flags.BoolVar(&c.LocalData, "local-data", false, "each host reads its own files under the given paths")
	flags.Var(funcFlag{set: func(text string) error {
		n, err := strconv.Atoi(text)
		c.MaxRestarts = &n
		return errors.Unwrap(err)
	}}, "max-restarts",
		fmt.Sprintf("restart up to `N` times in all (default: until %d restarts in a row bring no progress)", job.DefaultMaxRestarts))
	flags.Var(countFlag(&c.MinWorkers, ""), "min-workers",
		"start and go on with as few as `N` workers (default: start with all, go on with 1)")
	flags.DurationVar(&c.WaitForHosts, "wait-for-hosts", 0, "with too few workers to go on, wait this long for hosts before failing")
	flags.DurationVar(&c.ReadTimeout, "read-timeout", job.DefaultReadTimeout, "count a read that stalls for this long as a loss")
	flags.StringVar(&c.Scratch, "scratch", "", "keep workers' temporary files in `DIR` (default: $TMPDIR or /tmp)")
}

func addMemoryFlags(flags *pflag.FlagSet, c *job.Cluster) {
	flags.Var(funcFlag{set: func(text string) error {
		bytes, err := humanize.ParseBytes(text)
		c.Memory = int64(min(max(bytes, 1), math.MaxInt64))
		return err
	}}, "memory", "let each worker use `SIZE` of memory, such as 4GiB (default: its part of the machine's, or of its cgroup's limit)")
	flags.StringVar((*string)(&c.Storage), "storage", "", "keep rows in `PLACE`: memory, disk or external (default: the fastest that fits)")
}
