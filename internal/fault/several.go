package fault

import (
	"fmt"
	"slices"
	"strings"
)

// also stands between the problems of one error.
const also = "\nalso: "

// MostProblems is the most that All reports.
const MostProblems = 20

// All reports several problems at once, each on a line of its own. It leaves out nil errors and repeats, and returns
// nil if none is left. The result locates the first problem. A failure that is not the input's fault stands alone.
func All(problems ...error) error {
	var first error
	var lines []string
	for _, problem := range problems {
		switch {
		case problem == nil:
			continue
		case first == nil && !IsInput(problem):
			return problem
		case first == nil:
			first = problem
		case !IsInput(problem):
			continue
		}
		for line := range strings.SplitSeq(problem.Error(), also) {
			if len(lines) < MostProblems && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(lines) <= 1 {
		return first
	}
	all := From(first)
	all.Message, _, _ = strings.Cut(all.Message, also)
	all.Message += also + strings.Join(lines[1:], also)
	return all
}

// List writes names for a message: the first few, and how many more there are.
func List(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Quoted is List for the names of columns and classes.
func Quoted(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%q", name)
	}
	return List(quoted)
}
