package cores

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// cgroups returns the folder of the process's cgroup for a controller, and then those
// of its ancestors that are mounted, in version 1 or 2. root is where the file system starts.
func cgroups(root, controller string) []string {
	var dirs []string
	for _, membership := range lines(filepath.Join(root, "proc/self/cgroup")) { // ID:CONTROLLERS:PATH
		parts := strings.SplitN(membership, ":", 3)
		if len(parts) < 3 {
			continue
		}
		controllers, path := parts[1], parts[2]
		version2 := controllers == ""
		if !version2 && !listContains(controllers, controller) {
			continue
		}
		for _, m := range mounts(root, version2, controller) {
			// A container may see only its own part of the hierarchy.
			below, err := filepath.Rel(m.Root, path)
			if err != nil || !filepath.IsLocal(below) {
				continue
			}
			for ; below != "."; below = filepath.Dir(below) {
				dirs = append(dirs, filepath.Join(root, m.Mountpoint, below))
			}
			dirs = append(dirs, filepath.Join(root, m.Mountpoint))
		}
	}
	return dirs
}

// limits returns what each cgroup with a limit allows, by an id that is the same for all processes under it.
func limits(root, controller string, limit func(dir string) float64) map[string]float64 {
	found := map[string]float64{}
	for _, dir := range cgroups(root, controller) {
		var stat unix.Stat_t
		if allowed := limit(dir); allowed > 0 && unix.Stat(dir, &stat) == nil {
			found[fmt.Sprintf("cgroup %d:%d", stat.Dev, stat.Ino)] = allowed
		}
	}
	return found
}

func quotas(root string) map[string]float64 { return limits(root, "cpu", quota) }

func listContains(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// mounts returns where the hierarchy of version 2 is mounted, or else that of version 1 for a controller.
func mounts(root string, version2 bool, controller string) []*mountinfo.Info {
	table, err := os.Open(filepath.Join(root, "proc/self/mountinfo"))
	if err != nil {
		return nil // Without the table there is no limit.
	}
	defer table.Close()
	found, _ := mountinfo.GetMountsFromReader(table, func(m *mountinfo.Info) (skip, stop bool) {
		if version2 {
			return m.FSType != "cgroup2", false
		}
		return m.FSType != "cgroup" || !listContains(m.VFSOptions, controller), false
	})
	return found
}

// quota returns the cores that one cgroup allows, or at most 0 if it sets no limit.
func quota(dir string) float64 {
	var fields []string
	for _, name := range []string{"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"} {
		for _, line := range lines(filepath.Join(dir, name)) {
			fields = append(fields, strings.Fields(line)...)
		}
	}
	if len(fields) != 2 {
		return 0
	}
	allowed, _ := strconv.ParseFloat(fields[0], 64) // "max" gives 0
	period, _ := strconv.ParseFloat(fields[1], 64)
	return allowed / max(period, 1)
}

func lines(path string) []string {
	text, _ := os.ReadFile(path) // Without the file there is no limit.
	return strings.Split(string(text), "\n")
}
