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
func (s Values) ResolveConstraints(features []string, categorical func(i int) bool) (Values, error) {
	if value, ok := s.ByName["monotone_constraints"]; ok {
		signs, err := monotone(value, features)
		for i, sign := range signs {
			if sign != "0" && categorical(i) {
				err = fmt.Errorf("%q is categorical, so it has no order", features[i])
			}
		}
		if err != nil {
			return s, fault.Input("monotone_constraints: %v", err)
		}
		s = s.With("monotone_constraints", "("+strings.Join(signs, ",")+")")
	}
	if value, ok := s.ByName["interaction_constraints"]; ok {
		groups, err := interactions(value, features)
		if err != nil {
			return s, fault.Input("interaction_constraints: %v", err)
		}
		encoded, _ := json.Marshal(groups)
		s = s.With("interaction_constraints", string(encoded))
	}
	return s, nil
}

// monotone reads a JSON object, `a:1,b:-1`, or one sign for each feature: `(1,0,-1)`.
func monotone(value string, features []string) ([]string, error) {
	var object map[string]json.Number
	if json.Unmarshal([]byte(value), &object) != nil {
		object = map[string]json.Number{}
		entries := strings.Split(strings.Trim(value, "()[]{}, "), ",")
		for i, entry := range entries {
			switch at := strings.LastIndexAny(entry, ":="); {
			case at >= 0:
				name := unquote(entry[:at])
				if _, twice := object[name]; twice {
					return nil, fmt.Errorf("%q is given twice", name)
				}
				object[name] = json.Number(entry[at+1:])
			case len(entries) == len(features):
				object[features[i]] = json.Number(entry)
			default:
				return nil, fmt.Errorf("give NAME:1 or NAME:-1 for some features, or a sign for each of the %d", len(features))
			}
		}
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

var innerList = regexp.MustCompile(`\[([^\[\]]*)\]`)

// interactions reads lists of names or of positions from 0, as JSON or without its quotes.
func interactions(value string, features []string) ([][]int, error) {
	var lists [][]string
	if json.Unmarshal([]byte(value), &lists) != nil {
		lists = nil
		for _, match := range innerList.FindAllStringSubmatch(value, -1) {
			var list []string
			for entry := range strings.SplitSeq(match[1], ",") {
				list = append(list, unquote(entry))
			}
			lists = append(lists, list)
		}
		if strings.Trim(innerList.ReplaceAllString(value, ""), "[](), \t\r\n") != "" {
			lists = nil // What stands outside the lists would be lost.
		}
	}
	if len(lists) == 0 {
		return nil, fmt.Errorf("give lists of features, such as [[a,b],[c,d]]")
	}
	groups := make([][]int, len(lists))
	for g, list := range lists {
		groups[g] = []int{}
		for _, name := range list {
			i := slices.Index(features, name)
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

func unquote(name string) string { return strings.Trim(strings.TrimSpace(name), `"'`) }

func unknownFeature(name string, features []string) error {
	return fmt.Errorf("%q is not a feature%s", name, fault.DidYouMean(name, features))
}
