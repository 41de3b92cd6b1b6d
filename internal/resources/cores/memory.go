package cores

import (
	"path/filepath"
	"strconv"
	"strings"
)

func memoryLimits(root string) map[string]float64 {
	found := limits(root, "memory", func(dir string) (least float64) {
		// Past memory.high a process is not killed, but it all but stops.
		for _, name := range []string{"memory.max", "memory.high", "memory.limit_in_bytes"} {
			bytes, _ := strconv.ParseFloat(lines(filepath.Join(dir, name))[0], 64) // "max" gives 0
			if bytes > 0 && (least == 0 || bytes < least) {
				least = bytes
			}
		}
		return least
	})
	if kib, ok := readNumber(filepath.Join(root, "proc/meminfo"), "MemTotal:"); ok {
		found["machine"] = 1024 * float64(kib)
	}
	return found
}

// DivideMemory returns the bytes of each worker: its equal part of every limit that it shares with others.
func DivideMemory(workers []Allotment) []int64 {
	type limit struct{ machine, id string }
	users := map[limit]float64{}
	for _, w := range workers {
		for id := range w.Memory {
			users[limit{w.Machine, id}]++
		}
	}
	shares := make([]int64, len(workers))
	for i, w := range workers {
		share := float64(1 << 60) // if there is no limit
		for id, bytes := range w.Memory {
			share = min(share, bytes/users[limit{w.Machine, id}])
		}
		shares[i] = int64(share)
	}
	return shares
}

// MemoryKills counts the processes that the kernel has killed for lack of memory,
// in this process's cgroup or, if that does not tell, on the machine.
func MemoryKills() int64 {
	for _, dir := range cgroups("/", "memory") {
		for _, name := range []string{"memory.events", "memory.oom_control"} {
			if n, ok := readNumber(filepath.Join(dir, name), "oom_kill"); ok {
				return n
			}
		}
	}
	n, _ := readNumber("/proc/vmstat", "oom_kill")
	return n
}

// readNumber reads the number after a key, in a file with one on each line.
func readNumber(path, key string) (int64, bool) {
	for _, line := range lines(path) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
			n, err := strconv.ParseInt(fields[1], 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}
