package cgo

// #include "shim.h"
import "C"

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	ncclVariable = "XGBRUN_NCCL"
	ncclName     = "libnccl.so.2"
)

// buildInfo is the options that libxgboost was built with. They say nothing of the hardware.
type buildInfo struct {
	CUDA bool `json:"USE_CUDA"`
	NCCL bool `json:"USE_NCCL"`
	// OpensNCCL is set in pip's builds, which look for NCCL at their first collective on a GPU. Those of conda are linked to it.
	OpensNCCL bool `json:"USE_DLOPEN_NCCL"`
	// CUDAVersion has the major number first.
	CUDAVersion [2]int `json:"CUDA_VERSION"`
}

// readBuildInfo asks the library that open has bound.
func readBuildInfo() (info buildInfo, err error) {
	runtime.LockOSThread() // The answer lies in a buffer of the OS thread.
	defer runtime.UnlockOSThread()
	var text C.text
	if err := check(C.xr_XGBuildInfo(&text)); err != nil {
		return info, err
	}
	err = json.Unmarshal([]byte(C.GoString(text)), &info)
	return info, err
}

// VisibleGPUs returns the UUIDs of the GPUs that libxgboost can use in this process. The device "cuda:N" is the N-th.
func VisibleGPUs() ([]string, error) {
	library, err := Load()
	if err != nil {
		return nil, err
	}
	if !library.build.CUDA {
		return nil, fmt.Errorf("%s was built without CUDA; use that of pip's xgboost, not xgboost-cpu, or a CUDA build from conda",
			library.Path)
	}
	var found [256][16]C.uchar
	var count C.int
	if err := check(C.xr_list_gpus(&found[0], C.int(len(found)), &count)); err != nil {
		return nil, fmt.Errorf("the NVIDIA driver is missing or does not work: %w", err)
	}
	var uuids []string
	for _, id := range found[:count] {
		uuids = append(uuids, fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])) // as nvidia-smi has it
	}
	return uuids, nil
}

// CheckNCCL tells why the GPU of this process could not train together with others, or returns nil.
// The library would find out only in the first round, and report it as if a peer had failed.
func CheckNCCL() error {
	library, err := Load()
	if err != nil {
		return err
	}
	isNamed := os.Getenv(ncclVariable) != ""
	switch {
	case !library.build.NCCL:
		return fmt.Errorf("%s was built without NCCL, which several GPUs need; use another build, or one worker", library.Path)
	case !library.build.OpensNCCL && isNamed:
		return fmt.Errorf("%s is linked to its own NCCL, and cannot use another; unset %s", library.Path, ncclVariable)
	case !library.build.OpensNCCL:
		return nil
	}
	err = openNCCL(cmp.Or(library.NCCL, ncclName))
	switch {
	case err == nil:
		return nil
	case isNamed:
		return fmt.Errorf("%s cannot be used: %w", ncclVariable, err)
	}
	return fmt.Errorf("several GPUs need NCCL: %w; install it with `pip install nvidia-nccl-cu%d` "+
		"or `conda install -c conda-forge nccl`, or set %s to the file", err, library.build.CUDAVersion[0], ncclVariable)
}

func openNCCL(path string) error {
	var args arguments
	defer args.release()
	if err := check(C.xr_open_nccl(args.text(path))); err != nil {
		return errors.New(path + ": " + strings.TrimPrefix(err.Error(), path+": "))
	}
	return nil
}

// findNCCL returns the file of NCCL for the libxgboost at a path, or "" to leave the search to the system's loader.
func findNCCL(libraryPath string) string {
	if path := namedFile(ncclVariable, ncclName); path != "" {
		return path
	}
	const pipFolder = "nvidia/nccl/lib"
	folder := filepath.Dir(libraryPath) // With pip, that is site-packages/xgboost/lib.
	paths := []string{filepath.Join(folder, ncclName), filepath.Join(folder, "..", "..", pipFolder, ncclName)}
	for _, path := range append(paths, inEnvironments(ncclName, pipFolder)...) {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}
