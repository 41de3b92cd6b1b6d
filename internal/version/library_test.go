package version

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyANewerLibraryGetsAWarning(t *testing.T) {
	for library, newer := range map[string]bool{"3.4.1": false, TestedLibrary: false, "3.4.10": true, "3.5.0": true, "10.0.0": true} {
		if warning := UntestedLibrary(library); strings.Contains(warning, library) != newer {
			t.Errorf("%s gave %q", library, warning)
		}
	}
}

func TestTheTestedLibraryIsTheOneThatTestsInstall(t *testing.T) {
	pins, err := os.ReadFile("../../env/runtime.txt")
	if err != nil || !strings.Contains(string(pins), "libxgboost="+TestedLibrary+"=") {
		t.Errorf("env/runtime.txt has %q, %v", pins, err)
	}
}
