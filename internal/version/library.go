package version

import (
	"fmt"
	"slices"
)

// TestedLibrary is the newest libxgboost that this release was tested with.
const TestedLibrary = "3.4.2"

// UntestedLibrary returns a warning if a version of libxgboost is newer than TestedLibrary, and otherwise "".
func UntestedLibrary(library string) string {
	if slices.Compare(parts(library), parts(TestedLibrary)) <= 0 {
		return ""
	}
	return fmt.Sprintf("libxgboost %s is newer than %s, the last that xgbrun %s was tested with; "+
		"to use a tested one, set XGBRUN_LIBXGBOOST to its file", library, TestedLibrary, Version)
}

func parts(version string) []int {
	numbers := make([]int, 3)
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &numbers[0], &numbers[1], &numbers[2]) // A part that is not there is 0.
	return numbers
}
