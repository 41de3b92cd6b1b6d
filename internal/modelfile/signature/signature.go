// Package signature describes what a model takes: its features, and the fields of its training rows.
//
// Package cgo exports these types. They are declared here so that code without cgo can use them.
package signature

// Feature describes one input of a model.
type Feature struct {
	// Name is f0, f1 and so on, as XGBoost calls them, if the model has no feature names.
	Name        string
	Categorical bool
	// Categories is empty if the model was trained on bare codes.
	Categories Categories
}

// Categories names the codes 0, 1, 2 and so on, by text or by integer.
type Categories struct {
	Text []string
	Ints []int64
}

// Len returns the number of categories.
func (c Categories) Len() int { return len(c.Text) + len(c.Ints) }

// Field is a kind of information about rows that is not a feature. Its value is libxgboost's name for it.
type Field string

// The fields.
const (
	Label      Field = "label"
	LabelLower Field = "label_lower_bound"
	LabelUpper Field = "label_upper_bound"
	Weight     Field = "weight"
	BaseMargin Field = "base_margin"
)
