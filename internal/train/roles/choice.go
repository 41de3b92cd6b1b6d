package roles

import (
	"maps"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
)

// entries is those of --features or of --drop.
type entries struct {
	flag  string
	given []string
	// exact has the entries that are the name of a column, a struct or a list. Of the others, globs has the well-formed ones.
	exact map[string]bool
	globs globSet
}

func newEntries(flag string, given []string, names map[string]bool) *entries {
	e := &entries{flag: flag, given: given, exact: map[string]bool{}}
	seen := map[string]bool{}
	for _, entry := range given {
		if names[entry] {
			e.exact[entry] = true
		} else if g, ok := parseGlob(entry); ok && !seen[entry] {
			seen[entry] = true
			e.globs.add(g)
		}
	}
	return e
}

// matching returns the globs that match any of some names. It may list one twice.
func (e *entries) matching(names []string) (globs []*glob) {
	for _, name := range names {
		globs = append(globs, e.globs.matching(name)...)
	}
	return globs
}

// chooser applies --features and --drop to the columns of a set.
type chooser struct {
	features, drop *entries
	wholes         layout.Wholes
	// names has the name of each whole and of each column.
	names map[string]bool
}

func newChooser(features, drop []string, l layout.Layout) chooser {
	ch := chooser{wholes: l.Wholes()}
	ch.names = maps.Clone(ch.wholes)
	if len(features)+len(drop) > 0 { // LIBSVM may have millions of columns.
		for _, c := range l.Columns {
			ch.names[c.Name] = true
		}
	}
	ch.features = newEntries("--features", features, ch.names)
	ch.drop = newEntries("--drop", drop, ch.names)
	return ch
}

// namesOf returns all that a column can be called by: the names of the structs and the list that it is in, then its own.
func namesOf(c layout.Column) []string { return append(slices.Clip(c.Wholes()), c.Name) }

// allows reports whether the flags let a column be a feature. The innermost of its names that a flag has exactly decides.
// Without one, --drop wins.
func (ch chooser) allows(c layout.Column) bool {
	names := namesOf(c)
	for i, name := range slices.Backward(names) {
		if ch.drop.exact[name] {
			return false
		}
		if ch.features.exact[name] {
			// The name wins over a glob that matches it too. Another glob can still take out some of its parts.
			overruled := ch.drop.matching(names[:i+1])
			return !slices.ContainsFunc(ch.drop.matching(names[i+1:]), func(g *glob) bool { return !slices.Contains(overruled, g) })
		}
	}
	return ch.drop.matching(names) == nil && (len(ch.features.given) == 0 || ch.features.matching(names) != nil)
}

// check reports the entries that cannot be meant. taken has the columns with another role, and isCandidate reports whether
// a column could be a feature without being named exactly.
func (ch chooser) check(l layout.Layout, taken map[string]string, isCandidate func(layout.Column) bool) error {
	problems := slices.Concat(ch.features.check(l, isCandidate), ch.drop.check(l, func(layout.Column) bool { return true }))
	for _, name := range ch.features.given {
		if role, isTaken := taken[name]; isTaken && ch.features.exact[name] {
			problems = append(problems, fault.File("", name, "column %q is the %s, so it cannot be among the --features", name, role))
		} else if ch.drop.exact[name] {
			problems = append(problems, fault.File("", name, "column %q is given to both --features and --drop; leave out one", name))
		}
	}
	for _, name := range ch.drop.given {
		if role, isTaken := taken[name]; isTaken && ch.drop.exact[name] {
			problems = append(problems, hasRole(name, role))
		}
	}
	return fault.All(problems...)
}

func hasRole(name, role string) error {
	return fault.File("", name, "column %q is the %s, so --drop and --categorical do not apply to it", name, role)
}

// check reports the entries that stand for no column that counts.
func (e *entries) check(l layout.Layout, counts func(layout.Column) bool) (problems []error) {
	useful := map[string]bool{}
	example := map[string]string{} // of a column that a glob matches, but that does not count
	for _, c := range l.Columns {
		if len(useful) == len(e.globs.all) {
			break
		}
		for _, g := range e.matching(namesOf(c)) {
			if counts(c) {
				useful[g.text] = true
			} else {
				example[g.text] = c.Name
			}
		}
	}
	for _, entry := range e.given {
		if !e.exact[entry] && !useful[entry] && len(problems) < fault.MostProblems {
			problems = append(problems, e.refuse(l, entry, example[entry]))
		}
	}
	return problems
}

// refuse returns the error for an entry that stands for nothing, or only for columns such as example.
func (e *entries) refuse(l layout.Layout, entry, example string) error {
	_, isGlob := parseGlob(entry)
	switch {
	case example != "":
		return fault.File(l.First, example, "%s %q matches only columns such as %q, which have another role, "+
			"or are features only if they are named exactly", e.flag, entry, example)
	case strings.HasPrefix(entry, "@"):
		return fault.File(l.First, entry, "%s %q is neither a column nor a file of names: there is no file %q", e.flag, entry, entry[1:])
	case isGlob:
		return fault.File(l.First, "", "%s %q matches no column%s", e.flag, entry, l.Hint(entry))
	case strings.ContainsAny(entry, wildcards):
		return fault.File(l.First, entry, "%s %q is neither a column nor a well-formed glob%s", e.flag, entry, l.Hint(entry))
	}
	return l.Missing(e.flag, entry)
}
