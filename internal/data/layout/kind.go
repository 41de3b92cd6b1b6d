package layout

import "github.com/apache/arrow-go/v18/arrow"

// Kind is what a column's values mean, whatever their width or encoding.
type Kind int

// The kinds of column.
const (
	Null Kind = iota // no value at all, so it fits any other kind
	Bool
	Integer
	Real
	Instant // dates and timestamps
	Span    // durations and times of day
	Text
	Unsupported
)

func (k Kind) String() string {
	return [...]string{"only nulls", "bools", "integers", "numbers", "dates or timestamps", "durations", "text", "an unsupported type"}[k]
}

// Values returns the type of a column's values, looking through a dictionary.
func Values(t arrow.DataType) arrow.DataType {
	if dictionary, ok := t.(*arrow.DictionaryType); ok {
		return dictionary.ValueType
	}
	return t
}

// KindOf classifies an Arrow type.
func KindOf(t arrow.DataType) Kind {
	id := Values(t).ID()
	switch {
	case id == arrow.NULL:
		return Null
	case id == arrow.BOOL:
		return Bool
	case arrow.IsInteger(id):
		return Integer
	case arrow.IsFloating(id), id == arrow.FLOAT16, arrow.IsDecimal(id):
		return Real
	case id == arrow.DATE32, id == arrow.DATE64, id == arrow.TIMESTAMP:
		return Instant
	case id == arrow.DURATION, id == arrow.TIME32, id == arrow.TIME64:
		return Span
	case id == arrow.STRING, id == arrow.LARGE_STRING, id == arrow.STRING_VIEW:
		return Text
	}
	return Unsupported
}

// common returns the kind that holds both a and b, if there is one. Null fits any kind, and Bool, Integer and Real
// widen in that order.
func common(a, b Kind) (Kind, bool) {
	low, high := min(a, b), max(a, b)
	return high, low == high || low == Null || high <= Real
}
