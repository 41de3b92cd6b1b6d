package layout

// Wholes has the names of the structs, lists and vectors that have parts among the columns of a layout.
type Wholes map[string]bool

// Wholes returns those of the layout.
func (l Layout) Wholes() Wholes {
	wholes := Wholes{}
	for _, c := range l.Columns {
		for _, name := range c.Wholes() {
			wholes[name] = true
		}
	}
	return wholes
}

// StandsForParts reports whether a column is a struct, list or vector whose parts are columns too.
func (w Wholes) StandsForParts(c Column) bool {
	return w[c.Name] && c.Passive && (c.Kind == Unsupported || c.Kind == Null)
}
