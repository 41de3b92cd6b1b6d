package params

import "testing"

const monotoneName, interactionName = "monotone_constraints", "interaction_constraints"

func resolve(t *testing.T, name string, value any) (string, error) {
	features := []string{"age", "price <net>", "city", "t:0"}
	s, err := parse(t, p{name: value}).ResolveConstraints(features, func(i int) bool { return features[i] == "city" })
	return s.ByName[name], err
}

func TestConstraintsTakeNamesOrPositions(t *testing.T) {
	for _, c := range []struct {
		name, want string
		spellings  []any
	}{
		{monotoneName, "(0,1,0,-1)", []any{
			map[string]int{"price <net>": 1, "t:0": -1}, "t:0:-1,price <net>:1", "price <net>=+1, t:0=-1, city=0",
			"{'price <net>': 1, 't:0': -1}", "(0, 1, 0, -1)", []int{0, 1, 0, -1},
		}},
		{monotoneName, "(1,-1,0,0)", []any{"(1,-1)", "1,-1"}},
		{monotoneName, "", []any{"", "()", []int{}, map[string]int{}}},
		{interactionName, "", []any{"", "[]", "[[]]"}},
		{interactionName, "[[0,2],[3,1]]", []any{
			[][]string{{"age", "city"}, {"t:0", "price <net>"}}, "[[age, city], [t:0, price <net>]]",
			"[['age',2],['t:0',1]]", [][]int{{0, 2}, {3, 1}},
		}},
	} {
		for _, value := range c.spellings {
			if got, err := resolve(t, c.name, value); err != nil || got != c.want {
				t.Errorf("%s=%v gave %s, %v; want %s", c.name, value, got, err, c.want)
			}
		}
	}
}

func TestConstraintsThatTheLibraryWouldMisreadAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{monotoneName, "aeg:1", `"aeg" is not a feature; did you mean "age"?`},
		{monotoneName, "age:2", `the sign of "age" must be 1, 0 or -1`},
		{monotoneName, "city:1", `"city" is categorical`},
		{monotoneName, "(1,0,0,0,1)", "up to 4 signs"},
		{monotoneName, "age:1,-1", "up to 4 signs"},
		{monotoneName, "age:1,age:-1", `"age" is given twice`},
		{interactionName, "[[age,cty]]", `did you mean "city"?`},
		{interactionName, "[[0,4]]", `"4" is not a feature`},
		{interactionName, "[[0,-1]]", `"-1" is not a feature`},
		{interactionName, "age,city", "give lists of features"},
		{interactionName, "[[age,city],[0,1", "give lists of features"},
		{interactionName, "[[age,city],3]", "give lists of features"},
	} {
		_, err := resolve(t, c[0], c[1])
		expectError(t, err, c[2])
	}
}
