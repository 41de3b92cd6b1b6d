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
	// The C library and its parts belong to the host, and to its loader.
	cLibrary = regexp.MustCompile(`^(ld|libc|libm|libmvec|libdl|libpthread|librt|libutil|libresolv|libnss_\w+)[-.]`)
)

// loadedLibraries lists what this process has loaded, which after cgo.Load is libxgboost and all that it needs.
func loadedLibraries() []string {
	maps, _ := os.ReadFile("/proc/self/maps") // Without it, hosts need their own library.
	var paths []string
	for line := range strings.Lines(string(maps)) {
		if _, path, ok := strings.Cut(strings.TrimSpace(line), " /"); ok && sharedObject.MatchString(path) && !cLibrary.MatchString(filepath.Base(path)) {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
