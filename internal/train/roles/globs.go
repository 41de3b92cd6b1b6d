package roles

import (
	"path"
	"strings"
)

const wildcards = `*?[\`

// glob is a pattern for the names of columns, as a shell has for those of files. Here * and ? also match dots and slashes.
type glob struct {
	// text is what the user wrote, and pattern the same for path.Match.
	text, pattern string
	// Every name that matches starts with prefix, and ends with suffix.
	prefix, suffix string
}

// slash stands in for the one character that path.Match treats apart.
const slash = "\uffff"

// toPathSyntax also respells [!a], which path.Match knows only as [^a].
var toPathSyntax = strings.NewReplacer("/", slash, `\[`, `\[`, "[!", "[^")

// parseGlob returns false for text that has no wildcard or is malformed.
func parseGlob(text string) (*glob, bool) {
	first := strings.IndexAny(text, wildcards)
	if first < 0 {
		return nil, false
	}
	g := &glob{
		text: text, pattern: toPathSyntax.Replace(text),
		prefix: text[:first], suffix: text[strings.LastIndexAny(text, wildcards+"]")+1:],
	}
	_, err := path.Match(g.pattern, "")
	return g, err == nil
}

func (g *glob) matches(name string) bool {
	matched, _ := path.Match(g.pattern, strings.ReplaceAll(name, "/", slash)) // parseGlob has checked the pattern.
	return matched
}

// mayMatchElementsOf returns false only if the glob matches no name such as v_12, for the list v.
func (g *glob) mayMatchElementsOf(list string) bool {
	const digits = "0123456789"
	rest, reachesIndex := strings.CutPrefix(g.prefix, list+"_")
	startFits := strings.HasPrefix(list, g.prefix) || reachesIndex && strings.Trim(rest, digits) == ""
	endFits := g.suffix == "" || strings.TrimRight(g.suffix, digits) != g.suffix
	return startFits && endFits
}

// globSet finds the globs that match a name. It tries only those whose fixed start or end the name has,
// so that many globs over many columns do not take the product of their numbers.
type globSet struct {
	all                []*glob
	byPrefix, bySuffix map[string][]*glob
}

func (s *globSet) add(g *glob) {
	if s.all == nil {
		s.byPrefix, s.bySuffix = map[string][]*glob{}, map[string][]*glob{}
	}
	s.all = append(s.all, g)
	if len(g.prefix) >= len(g.suffix) {
		s.byPrefix[g.prefix] = append(s.byPrefix[g.prefix], g)
	} else {
		s.bySuffix[g.suffix] = append(s.bySuffix[g.suffix], g)
	}
}

func (s *globSet) matching(name string) (found []*glob) {
	if s.all == nil {
		return nil
	}
	try := func(candidates []*glob) {
		for _, g := range candidates {
			if g.matches(name) {
				found = append(found, g)
			}
		}
	}
	for cut := range len(name) + 1 {
		try(s.byPrefix[name[:cut]])
		try(s.bySuffix[name[cut:]])
	}
	return found
}
