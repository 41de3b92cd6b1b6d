// Package scheduler finds a process's rank in the environment that its scheduler gave it.
package scheduler

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net"
	"os"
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
	e := &environment{get: getenv, proc: os.DirFS("/proc"), resolve: resolve, showNode: showNode}
	return e.find(given)
}

func (e *environment) find(given job.Rank) (*job.Rank, error) {
	found := detect(e)
	explicit := given.Index >= 0 || given.WorldSize > 0 || given.Tracker != ""
	rank := given
	if given.Index >= 0 {
		rank.Scheduler = "its options"
	} else {
		rank.Scheduler = found.scheduler
		rank.Index = found.index
	}
	rank.WorldSize = cmp.Or(given.WorldSize, found.size)
	rank.Node = cmp.Or(given.Node, found.node)
	rank.Cores = cmp.Or(given.Cores, found.cores)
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

	tracker, err := e.trackerAddress(given.Tracker, found)
	if err != nil {
		return nil, err
	}
	rank.Tracker = tracker
	// With the launch's id in the secret, two jobs that happen to get one port do not take each other's ranks.
	if rank.Secret == "" {
		rank.Secret = e.get(secure.Variable)
		if given.Index < 0 {
			rank.Secret += found.id
		}
	}
	return &rank, nil
}

// detect returns what the process's scheduler tells. Without one, the index is -1.
func detect(e *environment) placement {
	// The innermost launcher comes first: mpirun starts its daemons through srun, and either may run in a pod.
	for _, read := range []func(*environment) *placement{openMPI, pmi, slurm, kubeflow, indexedJob} {
		if found := read(e); found != nil {
			return *found
		}
	}
	return placement{index: -1}
}

// trackerAddress completes an address that may lack its host, its port or both.
func (e *environment) trackerAddress(given string, found placement) (string, error) {
	host, port, err := net.SplitHostPort(given)
	if err != nil {
		host = strings.Trim(given, "[]")
	}
	host = cmp.Or(host, found.host)
	if host == "" && found.firstNode != "" {
		host = e.nodeAddress(found.firstNode)
	}
	if host == "" && found.fromMpirun {
		if host, err = e.mpirunAsTracker(found.index); err != nil {
			return "", err
		}
	}
	switch {
	case host == "":
		return "", fault.Input("the address of rank 0 is not known; add --tracker HOST")
	case port != "":
		return net.JoinHostPort(host, port), nil
	case found.port != 0:
		return network.Join(host, found.port), nil
	case found.id != "": // Jobs on one node need different ports.
		return network.Join(host, firstPort+int(crc32.ChecksumIEEE([]byte(found.id))%portCount)), nil
	}
	return network.Join(host, defaultPort), nil
}

// placement is what a scheduler tells a process about its place in the job. But for index, a zero field is not known.
type placement struct {
	scheduler   string
	index, size int
	// Rank 0 is at host, or else on the Slurm node firstNode, or else with fromMpirun perhaps where Open MPI's mpirun is.
	host, firstNode string
	fromMpirun      bool
	port            int
	node            string
	cores           int
	// id tells this launch from others.
	id string
}

// environment is what a process can ask about its surroundings. It keeps the first error in a variable.
type environment struct {
	get      func(string) string
	proc     fs.FS
	resolve  func(name string) []string
	showNode func(name string) string
	err      error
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

// locateMPI says where rank 0 is. MPI launchers do not, but in a Slurm allocation they fill its nodes in order.
func (e *environment) locateMPI(p *placement, sizeHere int) {
	if p.size == sizeHere {
		p.host = loopback
	}
	p.firstNode = firstHost(e.get("SLURM_JOB_NODELIST"))
}

func (e *environment) slurmLaunch() string {
	if !e.has("SLURM_JOB_ID") {
		return ""
	}
	return fmt.Sprintf("slurm %s.%s.%s", e.get("SLURM_JOB_ID"), e.get("SLURM_STEP_ID"), e.get("SLURM_RESTART_COUNT"))
}
