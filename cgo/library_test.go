package cgo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const childVariable = "XGBRUN_TEST_LOAD"

// TestMain lets the test binary stand in for a fresh process, since each loads the library only once.
func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		fmt.Println(Load())
		return
	}
	m.Run()
}

func loadWith(t *testing.T, env ...string) string {
	child := exec.CommandContext(t.Context(), must(os.Executable()))
	child.Env = slices.Concat(os.Environ(), []string{childVariable + "=1", "XGBRUN_LIBXGBOOST=", "VIRTUAL_ENV=", "CONDA_PREFIX="}, env)
	return string(must(child.Output()))
}

// stub compiles a libxgboost.so that has nothing but the given C code.
func stub(t *testing.T, dir, code string) string {
	succeed(os.MkdirAll(dir, 0o777))
	compiler := strings.Fields(string(must(exec.CommandContext(t.Context(), "go", "env", "CC").Output())))
	args := slices.Concat(compiler[1:], []string{"-shared", "-fPIC", "-x", "c", "-o", filepath.Join(dir, "libxgboost.so"), "-"})
	compile := exec.CommandContext(t.Context(), compiler[0], args...)
	compile.Stdin = strings.NewReader(code)
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

func versionOnly(major, minor, patch int) string {
	return fmt.Sprintf("void XGBoostVersion(int *a, int *b, int *c) { *a = %d; *b = %d; *c = %d; }", major, minor, patch)
}

func TestAnUnusableLibrarySaysWhereWeLookedAndWhatToDo(t *testing.T) {
	for reason, dir := range map[string]string{
		"no such file":             t.TempDir(),
		"version 3.4.0 is too old": stub(t, t.TempDir(), versionOnly(3, 4, 0)),
		"it lacks XG":              stub(t, t.TempDir(), versionOnly(3, 10, 0)),
		"it is not libxgboost":     stub(t, t.TempDir(), "int other;"),
	} {
		got := loadWith(t, "XGBRUN_LIBXGBOOST="+dir)
		for _, want := range []string{
			"found no libxgboost 3.4.1 or later", dir + "/libxgboost.so: " + reason, "conda install", "set XGBRUN_LIBXGBOOST",
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%q is not in:\n%s", want, got)
			}
		}
	}
}

func TestAnOldLibraryIsPassedOverForANewOne(t *testing.T) {
	library, old, recent := must(Load()), t.TempDir(), filepath.Join(t.TempDir(), "env [1]")
	stub(t, filepath.Join(old, "lib"), versionOnly(1, 7, 4))
	wheel := filepath.Join(recent, "lib/python3.13/site-packages/xgboost/lib")
	succeed(os.MkdirAll(wheel, 0o777))
	succeed(os.Symlink(library.Path, filepath.Join(wheel, "libxgboost.so")))
	if got, want := loadWith(t, "VIRTUAL_ENV="+old, "CONDA_PREFIX="+recent), fmt.Sprintln(library, nil); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
