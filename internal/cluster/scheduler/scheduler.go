// Package scheduler finds a process's rank in the environment that its scheduler gave it.
package scheduler

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/transport/network"
	"github.com/xgbrun/xgbrun/internal/transport/secure"
	"github.com/xgbrun/xgbrun/job"
)

// Default ports lie below those that Linux hands out, and below Kubernetes' node ports.
const (
	defaultPort = 29500
	firstPort   = 20000
	portCount   = 9000
	loopback    = "127.0.0.1"
)

// Find completes given, in which an Index below 0 is not set. It returns nil for a process that runs alone.
func Find(given job.Rank, getenv func(string) string) (*job.Rank, error) {
	e := &environment{get: getenv}
	found := seat{index: -1}
	// The innermost launcher comes first: mpirun starts its daemons through srun, and either may run in a pod.
	for _, detect := range []func(*environment) *seat{openMPI, pmi, slurm, kubeflow, indexedJob} {
		if s := detect(e); s != nil {
			found = *s
			break
		}
	}
	explicit := given.Index >= 0 || given.WorldSize > 0 || given.Tracker != ""
	rank := given
	if rank.Scheduler = found.scheduler; given.Index >= 0 {
		rank.Scheduler = "its options"
	} else {
		rank.Index = found.index
	}
	rank.WorldSize, rank.Node, rank.Cores = cmp.Or(given.WorldSize, found.size), cmp.Or(given.Node, found.node), cmp.Or(given.Cores, found.cores)
	switch {
	case e.err != nil:
		return nil, e.err
	case !explicit && rank.WorldSize <= 1:
		return nil, nil
	case rank.Index < 0:
		return nil, fault.Input("no scheduler has given this process a rank; add --rank")
	case rank.WorldSize == 0:
		return nil, fault.Input("the number of ranks is not known; add --world-size")
	}

	host, port, err := net.SplitHostPort(given.Tracker)
	if err != nil {
		host = strings.Trim(given.Tracker, "[]")
	}
	if host = cmp.Or(host, found.host); host == "" {
		return nil, fault.Input("the address of rank 0 is not known; add --tracker HOST")
	}
	// Jobs on one node must differ in their ports, and must not take each other's ranks if they do not.
	if found.port == 0 && found.id != "" {
		found.port = firstPort + int(crc32.ChecksumIEEE([]byte(found.id))%portCount)
	}
	if rank.Tracker = net.JoinHostPort(host, port); port == "" {
		rank.Tracker = network.Join(host, cmp.Or(found.port, defaultPort))
	}
	if rank.Secret == "" {
		rank.Secret = getenv(secure.Variable)
		if given.Index < 0 {
			rank.Secret += found.id
		}
	}
	return &rank, nil
}

// seat is what one scheduler tells. Zeros are not known.
type seat struct {
	scheduler   string
	index, size int
	host        string
	port        int
	node        string
	cores       int
	// id tells this launch from others.
	id string
}

type environment struct {
	get func(string) string
	err error
}

func (e *environment) has(name string) bool { return e.get(name) != "" }

// number returns 0 for a variable that is not set.
func (e *environment) number(name string) int {
	n, err := strconv.ParseUint(e.get(name), 10, 31)
	if err != nil && e.has(name) && e.err == nil {
		e.err = fault.Input("%s is %q, which is not a count; to run alone, add --workers 1", name, e.get(name))
	}
	return int(n)
}

// mpiHost is where rank 0 is. MPI launchers do not say, but in a Slurm allocation they fill its nodes in order.
func (e *environment) mpiHost(size, sizeHere int) string {
	if size == sizeHere {
		return loopback
	}
	return firstHost(e.get("SLURM_JOB_NODELIST"))
}

var (
	firstEntry = regexp.MustCompile(`^(?:[^,\[]|\[[^\]]*\])*`)
	ranges     = regexp.MustCompile(`\[(\d+)[^\]]*\]`)
)

// firstHost returns the first name in one of Slurm's lists, such as "rack[1-2]-node[07,09],gpu3".
func firstHost(list string) string {
	return ranges.ReplaceAllString(firstEntry.FindString(list), "$1")
}

func (e *environment) slurmLaunch() string {
	if !e.has("SLURM_JOB_ID") {
		return ""
	}
	return fmt.Sprintf("slurm %s.%s.%s", e.get("SLURM_JOB_ID"), e.get("SLURM_STEP_ID"), e.get("SLURM_RESTART_COUNT"))
}
