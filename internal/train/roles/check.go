package roles

import (
	"cmp"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
)

// checkFields checks the columns that are not features, and returns the role of each by its name.
// The columns in texts are known to be text.
func (r Roles) checkFields(l layout.Layout, texts []string) (map[string]string, error) {
	find := l.Finder()
	taken := map[string]string{}
	for _, field := range FieldOrder {
		role := Describe(field)
		for _, name := range r.Fields[field] {
			c, err := find(role, name)
			switch {
			case err != nil:
				return nil, err
			case c.Doubt != nil && !slices.Contains(texts, name):
				return nil, undeclared(c)
			case c.Kind == layout.Text && field == signature.Label && len(r.Fields[field]) == 1:
				// A single label may hold the names of classes.
			case c.Kind >= layout.Text:
				return nil, fault.File(c.Source, name, "%s %q has the type %v, but must hold numbers", role, name, c.Type)
			}
			// Equal bounds are how survival times without censoring are given.
			if other, ok := taken[name]; ok && field != signature.LabelUpper {
				return nil, fault.File("", name, "column %q is given twice: as the %s and as the %s", name, other, role)
			}
			taken[name] = role
		}
	}
	if r.Group != "" {
		c, err := find("group", r.Group)
		if err != nil {
			return nil, err
		}
		if c.Kind > layout.Real && c.Kind != layout.Text {
			return nil, fault.File(c.Source, c.Name, "group %q has the type %v, but must hold integers or text", c.Name, c.Type)
		}
		if other, ok := taken[c.Name]; ok {
			return nil, fault.File("", c.Name, "column %q is given twice: as the %s and as the group", c.Name, other)
		}
		taken[c.Name] = "group"
	}
	return taken, nil
}

// CheckValid checks that a validation set has every column, with the same meaning as in training.
func (r Roles) CheckValid(l layout.Layout) error {
	if _, err := r.checkFields(l, slices.Collect(maps.Keys(r.Texts()))); err != nil {
		return err
	}
	if err := cmp.Or(checkSparse(l, r.Features), checkLists(l, r.Lists)); err != nil {
		return err
	}
	find := l.Finder()
	for _, name := range r.Columns() {
		c, err := find("feature", name)
		if err != nil {
			return err
		}
		// All kinds up to Real are numbers, and may stand in for each other. A column of only nulls is trained on as numbers.
		trained := max(r.Kinds[name], layout.Real)
		sameKind := max(c.Kind, layout.Real) == trained
		readableAsText := c.Loose && trained == layout.Text
		if c.Kind == layout.Null || sameKind || readableAsText {
			continue
		}
		if c.Doubt != nil {
			return c.Doubt
		}
		return fault.File(c.Source, name, "column %q holds %v (%v), but %v in the training data", name, c.Kind, c.Type, r.Kinds[name])
	}
	return nil
}

// Match checks that a set can supply a model's features.
func Match(l layout.Layout, features []signature.Feature) error {
	if err := checkSparse(l, features); err != nil {
		return err
	}
	find := l.Finder()
	for _, feature := range features {
		c, err := find("feature", feature.Name)
		if err != nil {
			return err
		}
		fits, want := canSupply(c, feature)
		if !fits && c.Doubt != nil {
			return c.Doubt
		}
		if !fits && c.Kind != layout.Null {
			return fault.File(c.Source, c.Name, "column %q holds %v (%v), but the model was trained on %s", c.Name, c.Kind, c.Type, want)
		}
	}
	return nil
}

// canSupply reports whether a column holds what a model's feature was trained on, and says in words what that is.
func canSupply(c layout.Column, feature signature.Feature) (fits bool, want string) {
	switch {
	case len(feature.Categories.Text) > 0:
		return c.Kind == layout.Text || c.Loose, "text"
	case len(feature.Categories.Ints) > 0:
		return c.Kind <= layout.Real, "integer categories"
	case feature.Categorical:
		return c.Kind <= layout.Real && !c.Dictionary, "bare category codes"
	}
	return c.Kind < layout.Text, "numbers"
}

// checkSparse refuses features that the rows of LIBSVM files cannot supply.
func checkSparse(l layout.Layout, features []signature.Feature) error {
	for _, f := range features {
		if l.Sparse && (f.Categorical || !l.Implies(f.Name)) {
			return fault.File(l.First, f.Name,
				"%q cannot be a feature: those of LIBSVM files are the numbers f0, f1 and so on, and no others", f.Name)
		}
	}
	return nil
}

// checkLists checks that a set's lists are as long as they were in training.
func checkLists(l layout.Layout, trained map[string]int) error {
	lengths := l.Lists()
	for _, name := range slices.Sorted(maps.Keys(trained)) {
		if n := lengths[name]; n != 0 && n != trained[name] {
			return fault.File(l.First, name, "list %q has %d values, but had %d in training", name, n, trained[name])
		}
	}
	return nil
}
