package fault

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DidYouMean returns `; did you mean "x"?` for the known name closest to name, or ""
// if none is close.
func DidYouMean(name string, known []string) string {
	// A name is close within two edits, or a third of its length, unless nothing of it would be left.
	best := ""
	limit := max(2, len(name)/3) + 1
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < limit && distance < len(name) {
			best = candidate
			limit = distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
