// Package cgo binds libxgboost, which it opens at run time.
//
// libxgboost keeps its communicator, last error, settings and result buffers
// for each OS thread, and silently works alone on any other. So every call here
// runs on a Thread: matrices and boosters belong to the Thread that made them,
// and may be used from any goroutine. Results are copied before a call returns,
// and arguments are pinned for just as long as the library reads them.
//
// Some limits of the library remain: a collective cannot be cancelled, it can
// hang when a peer dies, and a failed internal check aborts the process. Only
// call Join in a process that may be killed.
//
// Nothing has a finalizer. Close what you make; closing a Thread closes all that it made.
package cgo

// #cgo LDFLAGS: -ldl -lpthread
// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	libraryVariable = "XGBRUN_LIBXGBOOST"
	libraryName     = "libxgboost.so"
	soname          = "libxgboost.so.3"
)

// Before 3.4.1, slicing a model drops its categories.
var minVersion = []int{3, 4, 1}

// Library is the libxgboost that this process has opened.
type Library struct {
	// Path is the file, and Version its release, such as "3.4.2".
	Path, Version string
	// NCCL is the file that it will open to train on several GPUs. It is empty
	// if the library opens none, or if that is left to the system's loader.
	NCCL string

	build buildInfo
}

// Load opens libxgboost, once for the process. If XGBRUN_LIBXGBOOST names the
// file or its folder, only that is tried. Otherwise it takes the first one that
// is new enough from ../lib beside the executable, the active conda or Python
// environment, and the system's loader path.
func Load() (Library, error) { return load() }

var load = sync.OnceValues(func() (Library, error) {
	var report strings.Builder
	for _, path := range candidates() {
		library, err := open(path)
		if err == nil {
			return library, nil
		}
		if !filepath.IsAbs(path) {
			path += " on the system's loader path"
		}
		fmt.Fprintf(&report, "\n  %s: %v", path, err)
	}
	return Library{}, fmt.Errorf("found no libxgboost %s or later; looked at:%s\n"+
		"Install one with `conda install -c conda-forge 'libxgboost>=%[1]s'` or `pip install 'xgboost>=%[1]s'` "+
		"and activate that environment, or set %[3]s to the file", versionText(minVersion), &report, libraryVariable)
})

// candidates returns the files to try, in order. A bare name is left to the system's loader to find.
func candidates() []string {
	if path := namedFile(libraryVariable, libraryName); path != "" {
		return []string{path}
	}
	var paths []string
	if self, err := os.Executable(); err == nil {
		paths = append(paths, filepath.Join(filepath.Dir(self), "..", "lib", libraryName))
	}
	paths = append(paths, inEnvironments(libraryName, "xgboost/lib")...)
	return append(paths, soname, libraryName)
}

// namedFile returns the file that a variable names, either itself or by its folder. It is "" if the variable is not set.
func namedFile(variable, name string) string {
	path := os.Getenv(variable)
	if path == "" {
		return ""
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, name)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// inEnvironments returns where conda and pip would have put a library in the active environments. pipFolder is under site-packages.
func inEnvironments(name, pipFolder string) (paths []string) {
	for _, variable := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		if prefix := os.Getenv(variable); filepath.IsAbs(prefix) {
			paths = append(paths, filepath.Join(prefix, "lib", name))
			wheels, _ := fs.Glob(os.DirFS(prefix), "lib/python*/site-packages/"+pipFolder+"/"+name)
			for _, wheel := range wheels {
				paths = append(paths, filepath.Join(prefix, wheel))
			}
		}
	}
	return paths
}

// open loads one file, checks its version and looks up its functions.
func open(path string) (Library, error) {
	if filepath.IsAbs(path) {
		// The library finds its own dependencies relative to where it really is.
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return Library{}, errors.New("no such file")
		}
		path = target
	}
	var args arguments
	defer args.release()
	var (
		library C.handle
		parts   [3]C.int
		file    C.text
	)
	if err := check(C.xr_open(args.text(path), &library, &parts[0], &file)); err != nil {
		return Library{}, errors.New(strings.TrimPrefix(err.Error(), path+": "))
	}
	version := []int{int(parts[0]), int(parts[1]), int(parts[2])}
	if slices.Compare(version, minVersion) < 0 {
		C.xr_close(library)
		return Library{}, fmt.Errorf("version %s is too old", versionText(version))
	}
	if err := check(C.xr_bind(library)); err != nil {
		C.xr_close(library)
		return Library{}, err
	}
	build, err := readBuildInfo()
	if err != nil {
		C.xr_close(library)
		return Library{}, err
	}
	opened := Library{Path: C.GoString(file), Version: versionText(version), build: build}
	if build.OpensNCCL {
		opened.NCCL = findNCCL(opened.Path)
	}
	return opened, nil
}

func versionText(v []int) string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }
