package roles

import (
	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/layout"
)

// checkFields checks the columns that are not features, and returns their roles.
func (r Roles) checkFields(l layout.Layout) (map[string]string, error) {
	find, taken := l.Finder(), map[string]string{}
	for _, field := range FieldOrder {
		role := Describe(field)
		for _, name := range r.Fields[field] {
			c, err := find(role, name)
			switch {
			case err != nil:
				return nil, err
			case c.Kind == layout.Text && field == cgo.Label && len(r.Fields[field]) == 1:
			case c.Kind >= layout.Text:
				return nil, fault.File(c.Source, name, "%s %q has the type %v, but must hold numbers", role, name, c.Type)
			}
			// Equal bounds are how survival times without censoring are given.
			if other, ok := taken[name]; ok && field != cgo.LabelUpper {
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
	if _, err := r.checkFields(l); err != nil {
		return err
	}
	find := l.Finder()
	for _, name := range r.Columns() {
		c, err := find("feature", name)
		if err != nil {
			return err
		}
		// A column of only nulls is trained on as numbers.
		if trained := max(r.Kinds[name], layout.Real); c.Kind != layout.Null && max(c.Kind, layout.Real) != trained {
			return fault.File(c.Source, name, "column %q holds %v (%v), but %v in the training data", name, c.Kind, c.Type, r.Kinds[name])
		}
	}
	return nil
}

// Match checks that a set can supply a model's features.
func Match(l layout.Layout, features []cgo.Feature) error {
	find := l.Finder()
	for _, feature := range features {
		c, err := find("feature", feature.Name)
		if err != nil {
			return err
		}
		fits, want := c.Kind < layout.Text, "numbers"
		switch {
		case len(feature.Categories.Text) > 0:
			fits, want = c.Kind == layout.Text, "text"
		case len(feature.Categories.Ints) > 0:
			fits, want = c.Kind <= layout.Real, "integer categories"
		case feature.Categorical:
			fits, want = c.Kind <= layout.Real && !c.Dictionary, "bare category codes"
		}
		if !fits && c.Kind != layout.Null {
			return fault.File(c.Source, c.Name, "column %q holds %v (%v), but the model was trained on %s", c.Name, c.Kind, c.Type, want)
		}
	}
	return nil
}
