package cores

import (
	"os"
	"regexp"
	"strconv"
)

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// PeakMemory returns the most bytes that this process had resident since ResetPeakMemory, or 0 if the kernel does not tell.
func PeakMemory() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	match := peakLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return kib << 10
}

// ResetPeakMemory may fail. PeakMemory then gives the peak of the whole process so far.
func ResetPeakMemory() { _ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) }
