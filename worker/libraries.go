package worker

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	sharedObject = regexp.MustCompile(`\.so(\.\d+)*$`)
	// cLibrary matches the C library and its parts. They must match a host's loader, so they are never copied there.
	cLibrary = regexp.MustCompile(`^(ld|libc|libm|libmvec|libdl|libpthread|librt|libutil|libresolv|libnss_\w+)[-.]`)
)

// loadedLibraries lists what this process has loaded, which after cgo.Load is libxgboost and all that it needs.
func loadedLibraries() []string {
	maps, _ := os.ReadFile("/proc/self/maps") // If that fails, nothing is copied, and hosts need their own libxgboost.
	var paths []string
	for line := range strings.Lines(string(maps)) {
		_, path, mapsFile := strings.Cut(strings.TrimSpace(line), " /")
		if mapsFile && sharedObject.MatchString(path) && !cLibrary.MatchString(filepath.Base(path)) {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
