package params

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// ResolveConstraints rewrites constraints that name features into the library's
// form, and checks them, which the library does not.
func (p Values) ResolveConstraints(features []string, categorical func(i int) bool) (Values, error) {
	for _, name := range []string{"monotone_constraints", "interaction_constraints"} {
		if strings.Trim(p.ByName[name], "()[]{} ") == "" {
			p = p.With(name, "")
		}
	}
	var problems []error
	if value, ok := p.ByName["monotone_constraints"]; ok {
		signs, err := monotone(value, features)
		for i, sign := range signs {
			if sign != "0" && categorical(i) {
				err = fmt.Errorf("%q is categorical, so it has no order", features[i])
			}
		}
		if err != nil {
			problems = append(problems, fault.Input("monotone_constraints: %v", err))
		}
		p = p.With("monotone_constraints", "("+strings.Join(signs, ",")+")")
	}
	if value, ok := p.ByName["interaction_constraints"]; ok {
		groups, err := interactions(value, features)
		if err != nil {
			problems = append(problems, fault.Input("interaction_constraints: %v", err))
		}
		encoded, _ := json.Marshal(groups)
		p = p.With("interaction_constraints", string(encoded))
	}
	return p, fault.All(problems...)
}

// monotone returns one sign for each feature. It reads a JSON object, `a:1,b:-1`, or the signs of the first features: `(1,0,-1)`.
func monotone(value string, features []string) ([]string, error) {
	object, err := signsByName(value, features)
	if err != nil {
		return nil, err
	}
	signs := slices.Repeat([]string{"0"}, len(features))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		i := slices.Index(features, name)
		if i < 0 {
			return nil, unknownFeature(name, features)
		}
		sign, err := strconv.Atoi(strings.TrimSpace(object[name].String()))
		if err != nil || sign < -1 || sign > 1 {
			return nil, fmt.Errorf("the sign of %q must be 1, 0 or -1", name)
		}
		signs[i] = strconv.Itoa(sign)
	}
	return signs, nil
}

// signsByName takes apart any form of monotone_constraints. It checks neither the names nor the signs.
func signsByName(value string, features []string) (map[string]json.Number, error) {
	var object map[string]json.Number
	if json.Unmarshal([]byte(value), &object) == nil {
		return object, nil
	}
	object = map[string]json.Number{}
	entries := strings.Split(strings.Trim(value, "()[]{}, "), ",")
	for i, entry := range entries {
		separator := strings.LastIndexAny(entry, ":=")
		switch {
		case separator >= 0:
			name := unquote(entry[:separator])
			if _, twice := object[name]; twice {
				return nil, fmt.Errorf("%q is given twice", name)
			}
			object[name] = json.Number(entry[separator+1:])
		case len(entries) <= len(features) && !strings.ContainsAny(value, ":="):
			object[features[i]] = json.Number(entry)
		default:
			return nil, fmt.Errorf("give NAME:1 or NAME:-1 for some features, or up to %d signs in their order", len(features))
		}
	}
	return object, nil
}

var innerList = regexp.MustCompile(`\[([^\[\]]*)\]`)

// interactions reads lists of names or of positions from 0, as JSON or without its quotes.
func interactions(value string, features []string) ([][]int, error) {
	var lists [][]string
	if json.Unmarshal([]byte(value), &lists) != nil {
		lists = unquotedLists(value)
	}
	if len(lists) == 0 {
		return nil, fmt.Errorf("give lists of features, such as [[a,b],[c,d]]")
	}
	groups := make([][]int, len(lists))
	for g, list := range lists {
		groups[g] = []int{}
		for _, name := range list {
			i := slices.Index(features, name) // A name wins over a position.
			if position, err := strconv.Atoi(name); i < 0 && err == nil && position < len(features) {
				i = position
			}
			if i < 0 {
				return nil, unknownFeature(name, features)
			}
			groups[g] = append(groups[g], i)
		}
	}
	return groups, nil
}

// unquotedLists reads [[a,b],[c,d]]. It returns nil if a name stands outside the inner lists, where it would be lost.
func unquotedLists(value string) (lists [][]string) {
	if strings.Trim(innerList.ReplaceAllString(value, ""), "[](), \t\r\n") != "" {
		return nil
	}
	for _, match := range innerList.FindAllStringSubmatch(value, -1) {
		var list []string
		for entry := range strings.SplitSeq(match[1], ",") {
			list = append(list, unquote(entry))
		}
		lists = append(lists, list)
	}
	return lists
}

func unquote(name string) string { return strings.Trim(strings.TrimSpace(name), `"'`) }

func unknownFeature(name string, features []string) error {
	return fmt.Errorf("%q is not a feature%s", name, fault.DidYouMean(name, features))
}
