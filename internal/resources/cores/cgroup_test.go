package cores

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

type files = map[string]string

func write(t *testing.T, root string, contents files) string {
	for name, text := range contents {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

const (
	membership, mountTable = "proc/self/cgroup", "proc/self/mountinfo"
	version2               = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw"
)

func TestQuotas(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  []float64
	}{
		"no cgroups":   {},
		"v2, no limit": {files{membership: "0::/job", mountTable: version2, "cg/job/cpu.max": "max 100000"}, nil},
		"v2, nested": {files{
			membership: "0::/pod/box/task", mountTable: version2, "cg/pod/cpu.max": "250000 100000",
			"cg/pod/box/cpu.max": "max 100000", "cg/pod/box/task/cpu.max": "400000 50000", "cg/other/cpu.max": "1 1",
		}, []float64{2.5, 8}},
		"v2, in a namespace": {files{membership: "0::/", mountTable: version2, "cg/cpu.max": "50000 100000"}, []float64{0.5}},
		"v2, outside the mount": {files{
			membership: "0::/b", mountTable: "30 22 0:26 /a /cg rw - cgroup2 cgroup2 rw", "cg/cpu.max": "1 1",
		}, nil},
		"v2, escaped names": {files{
			membership: `0::/my\x2djob.scope/a:b`, mountTable: `30 22 0:26 /my\134x2djob.scope /c\040g rw - cgroup2 cgroup2 rw`,
			"c g/a:b/cpu.max": "300000 100000",
		}, []float64{3}},
		"v1, nested, beside other controllers": {files{
			membership: "5:cpuset:/else\n4:cpu,cpuacct:/job/step\n0::/job",
			mountTable: "31 22 0:27 / /set rw - cgroup cgroup rw,cpuset\n32 22 0:28 / /cpu rw - cgroup cgroup rw,cpu,cpuacct\n" + version2,

			"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000",
			"cpu/job/cpu.cfs_quota_us": "300000", "cpu/job/cpu.cfs_period_us": "100000",
			"cpu/job/step/cpu.cfs_quota_us": "600000", "cpu/job/step/cpu.cfs_period_us": "100000",
			"cpu/else/cpu.cfs_quota_us": "1", "cpu/else/cpu.cfs_period_us": "1",
		}, []float64{3, 6}},
		"v1, a container's own part": {files{
			membership: "4:cpu:/docker/abc", mountTable: "32 22 0:28 /docker/abc /cpu ro - cgroup cgroup rw,cpu",
			"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "100000",
		}, []float64{1.5}},
	} {
		if got := slices.Sorted(maps.Values(quotas(write(t, t.TempDir(), c.files)))); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSiblingsShareOnlyTheirParentsQuota(t *testing.T) {
	root := write(t, t.TempDir(), files{
		mountTable: version2, "cg/pod/cpu.max": "12 1", "cg/pod/a/cpu.max": "4 1", "cg/pod/b/cpu.max": "10 1",
	})
	var workers []Allotment
	for _, group := range []string{"0::/pod/a", "0::/pod/b"} {
		workers = append(workers, Allotment{CPUs: cpus(0, 64), Quotas: quotas(write(t, root, files{membership: group}))})
	}
	if got := Divide(workers); !slices.Equal(got, []int{4, 6}) {
		t.Errorf("got %v, want [4 6]", got)
	}
}

func TestMemoryIsDividedAmongThoseUnderALimit(t *testing.T) {
	root := write(t, t.TempDir(), files{
		mountTable: "31 22 0:27 / /mem rw - cgroup cgroup rw,memory\n" + version2, "proc/meminfo": "MemTotal:  100 kB\nMemFree: 1 kB",
		"cg/pod/memory.max": "9000", "cg/pod/a/memory.max": "max", "cg/pod/a/memory.high": "1000", "cg/pod/b/memory.max": "8000",
		"mem/memory.limit_in_bytes": "9223372036854771712", "mem/old/memory.limit_in_bytes": "7000",
	})
	var workers []Allotment
	for _, group := range []string{"0::/pod/a", "0::/pod/b", "3:memory:/old", "3:memory:/"} {
		workers = append(workers, Allotment{Memory: memoryLimits(write(t, root, files{membership: group}))})
	}
	if got, want := DivideMemory(workers), []int64{1000, 4500, 7000, 25600}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
