package roles

import (
	"cmp"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
)

// checkFields checks the columns that are not features, and returns the role of each by its name.
// The columns in texts are known to be text.
func (r Roles) checkFields(l layout.Layout, texts []string) (map[string]string, error) {
	find := l.Finder()
	taken := map[string]string{}
	var problems []error
	for _, field := range FieldOrder {
		role := Describe(field)
		for _, name := range r.Fields[field] {
			c, err := find(role, name)
			other, twice := taken[name]
			switch {
			case err != nil:
			case c.Doubt != nil && !slices.Contains(texts, name):
				err = undeclared(c)
			case c.Kind >= layout.Text && !r.namesClasses(field, c):
				err = fault.File(c.Source, name, "%s %q has the type %v, but must hold numbers", role, name, c.Type)
			case twice && field != signature.LabelUpper: // Equal bounds are how survival times without censoring are given.
				err = fault.File("", name, "column %q is given twice: as the %s and as the %s", name, other, role)
			}
			problems = append(problems, err)
			taken[name] = role
		}
	}
	if r.Group != "" {
		c, err := find("group", r.Group)
		other, twice := taken[r.Group]
		switch {
		case err != nil:
		case c.Kind > layout.Real && c.Kind != layout.Text:
			err = fault.File(c.Source, c.Name, "group %q has the type %v, but must hold integers or text", c.Name, c.Type)
		case twice:
			err = fault.File("", c.Name, "column %q is given twice: as the %s and as the group", c.Name, other)
		}
		problems = append(problems, err)
		taken[r.Group] = "group"
	}
	return taken, fault.All(problems...)
}

// namesClasses reports whether a column is the only label, and holds the names of classes.
func (r Roles) namesClasses(field signature.Field, c layout.Column) bool {
	return c.Kind == layout.Text && field == signature.Label && len(r.Fields[field]) == 1
}

// Unweighted reports whether the job has weights, but a validation set has no column of them.
func (r Roles) Unweighted(valid layout.Layout) bool {
	weights := r.Fields[signature.Weight]
	return len(weights) > 0 && !slices.ContainsFunc(valid.Columns, func(c layout.Column) bool { return c.Name == weights[0] })
}

// CheckValid checks that a validation set has every column, with the same meaning as in training. It may lack the weights.
func (r Roles) CheckValid(l layout.Layout) error {
	if r.Unweighted(l) {
		r.Fields = maps.Clone(r.Fields)
		delete(r.Fields, signature.Weight)
	}
	_, fieldsErr := r.checkFields(l, slices.Collect(maps.Keys(r.Texts())))
	if err := cmp.Or(checkSparse(l, r.Features), checkLists(l, r.Lists)); err != nil {
		return fault.All(fieldsErr, err)
	}
	problems := []error{fieldsErr}
	find := l.Finder()
	for i, name := range r.Columns() {
		c, err := find("feature", name)
		switch isFeature := i < len(r.Features); {
		case !isFeature && fieldsErr != nil: // It would be reported twice.
		case err != nil:
			problems = append(problems, err)
		default:
			if err := r.checkLikeTraining(c); err != nil {
				problems = append(problems, err)
			}
		}
		if len(problems) > fault.MostProblems {
			break
		}
	}
	return fault.All(problems...)
}

func (r Roles) checkLikeTraining(c layout.Column) error {
	// All kinds up to Real are numbers, and may stand in for each other. A column of only nulls is trained on as numbers.
	trained := max(r.Kinds[c.Name], layout.Real)
	sameKind := max(c.Kind, layout.Real) == trained
	readableAsText := c.Loose && trained == layout.Text
	switch {
	case c.Kind == layout.Null || sameKind || readableAsText:
		return nil
	case c.Doubt != nil:
		return c.Doubt
	}
	return fault.File(c.Source, c.Name, "column %q holds %v (%v), but %v in the training data", c.Name, c.Kind, c.Type, r.Kinds[c.Name])
}

// Match checks that a set can supply a model's features.
// kinds has the kind of each, or is nil if the model does not store them.
func Match(l layout.Layout, features []signature.Feature, kinds []annotation.Kind) error {
	if err := checkSparse(l, features); err != nil {
		return err
	}
	var problems []error
	find := l.Finder()
	for i, feature := range features {
		c, err := find("feature", feature.Name)
		fits, want := canSupply(c, feature)
		if kinds != nil {
			want = cmp.Or(kindWords[kinds[i]], want)
			fits = fits && fitsKind(c, feature, kinds[i])
		}
		switch {
		case err != nil:
			problems = append(problems, err)
		case !fits && c.Doubt != nil:
			problems = append(problems, c.Doubt)
		case !fits && c.Kind != layout.Null:
			problems = append(problems, otherThanTrained(c, want))
		}
		if len(problems) == fault.MostProblems {
			break
		}
	}
	return fault.All(problems...)
}

func otherThanTrained(c layout.Column, trained string) error {
	return fault.File(c.Source, c.Name, "column %q holds %v (%v), but the model was trained on %s", c.Name, c.Kind, c.Type, trained)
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

// checkSparse refuses features that sparse rows cannot supply.
func checkSparse(l layout.Layout, features []signature.Feature) error {
	for _, f := range features {
		if !l.Sparse || (l.Implies(f.Name) && !f.Categorical) {
			continue
		}
		if l.MatrixWidth > 0 {
			return fault.File(l.First, f.Name,
				"%q cannot be a feature: those of this sparse matrix are the numbers f0 to f%d, and no others", f.Name, l.MatrixWidth-1)
		}
		return fault.File(l.First, f.Name,
			"%q cannot be a feature: those of LIBSVM files are the numbers f0, f1 and so on, and no others", f.Name)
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
