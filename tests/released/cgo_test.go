package released

import (
	"slices"
	"testing"
)

// A package that has the same files with and without cgo, as do all that it imports, compiles either way.
// Comparing the lists of files spares a second compilation of all dependencies.
func TestTheDriverSideBuildsWithoutCgo(t *testing.T) {
	query := []string{
		"-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.GoFiles}} {{.CgoFiles}}{{end}}",
		module, module + "/job/...", module + "/partition/...", module + "/plugin/...", module + "/tracker/...",
		module + "/examples/frames", module + "/examples/scheduler",
	}
	with := goList(t, query...)
	t.Setenv("CGO_ENABLED", "0")
	without := goList(t, query...)
	for _, files := range with {
		if !slices.Contains(without, files) {
			t.Errorf("this package needs cgo: %s", files)
		}
	}
}
