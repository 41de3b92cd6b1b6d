// Package scratch makes temporary files that cannot outlive their process.
package scratch

import (
	"errors"
	"os"
)

// File returns an open file in dir that has no name. An empty dir means the system's temporary folder.
func File(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, "xgbrun-scratch-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
