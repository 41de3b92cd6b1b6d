// Package cores works out how many threads, and how much memory, each worker gets.
package cores

import (
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Allotment is the CPU and the memory that one process may use.
type Allotment struct {
	// Machine tells kernels apart. Containers on one machine have different
	// names, yet compete for the same CPUs.
	Machine string
	// CPUs is the affinity mask.
	CPUs []int
	// Quotas gives the cores that each limit above the process allows, by an id
	// that is the same for all processes under it.
	Quotas map[string]float64
	// Memory gives the bytes that the machine and each limit allow, in the same way.
	Memory map[string]float64
}

// Own returns the allotment of this process.
func Own() (Allotment, error) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	a := Allotment{Machine: strings.TrimSpace(string(boot)), Quotas: quotas("/"), Memory: memoryLimits("/")}
	if a.Machine == "" {
		a.Machine, _ = os.Hostname()
	}
	// The limits of ulimit are each process's own.
	for name, resource := range map[string]int{"address space": unix.RLIMIT_AS, "data": unix.RLIMIT_DATA} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
			a.Memory[fmt.Sprint(name, " of process ", os.Getpid())] = float64(limit.Cur)
		}
	}
	mask := unix.NewCPUSet(1 << 13)
	if err := unix.SchedGetaffinityDynamic(0, mask); err != nil {
		return a, os.NewSyscallError("sched_getaffinity", err)
	}
	for cpu := 0; len(a.CPUs) < mask.Count(); cpu++ {
		if mask.IsSet(cpu) {
			a.CPUs = append(a.CPUs, cpu)
		}
	}
	return a, nil
}

// Divide returns the threads of each worker: its equal part of every CPU and
// quota that it shares with others, rounded down, and at least one.
func Divide(workers []Allotment) []int {
	type resource struct {
		machine, quota string
		cpu            int
	}
	users := map[resource]float64{}
	for _, w := range workers {
		for _, cpu := range w.CPUs {
			users[resource{machine: w.Machine, cpu: cpu}]++
		}
		for id := range w.Quotas {
			users[resource{machine: w.Machine, quota: id}]++
		}
	}
	threads := make([]int, len(workers))
	for i, w := range workers {
		var share float64
		for _, cpu := range w.CPUs {
			share += 1 / users[resource{machine: w.Machine, cpu: cpu}]
		}
		for id, cores := range w.Quotas {
			share = min(share, cores/users[resource{machine: w.Machine, quota: id}])
		}
		threads[i] = max(1, int(math.Floor(share+1e-6)))
	}
	return threads
}
