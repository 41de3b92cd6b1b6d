package filter

import (
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/scalar"
)

// extent is what a column may hold in some rows.
type extent struct {
	hasNulls bool
	// intervals holds every value that is not null. NaN has an interval of its own.
	intervals []interval
}

// interval includes its ends. A nil end is open.
type interval struct{ min, max *value }

func point(v *value) interval { return interval{v, v} }

func (i interval) isPoint() bool { return i.min != nil && i.max != nil && i.min.compare(*i.max) == 0 }

// orderings returns the ways in which a value of i can compare with one of j.
func (i interval) orderings(j interval) (possible ordering) {
	lowest, highest := -1, 1
	if i.min != nil && j.max != nil {
		lowest = i.min.compare(*j.max)
	}
	if i.max != nil && j.min != nil {
		highest = i.max.compare(*j.min)
	}
	for sign := lowest; sign <= highest; sign++ {
		possible |= orderingOf(sign)
	}
	return possible
}

// results returns NULL if the column may be null, and whatever the intervals give.
func (e extent) results(of func(interval) truths) (results truths) {
	if e.hasNulls {
		results = only(isNull)
	}
	for _, i := range e.intervals {
		results |= of(i)
	}
	return results
}

// extentOf reads the bounds of a column, and leaves out any that make no sense for it.
func extentOf(bounds Bounds, d domain) extent {
	switch {
	case d.family == nullFamily:
		return extent{hasNulls: true}
	case bounds.OnlyNulls && bounds.NoNulls:
		bounds = Bounds{}
	case bounds.OnlyNulls:
		return extent{hasNulls: true}
	}
	values := interval{min: d.boundOf(bounds.Min), max: d.boundOf(bounds.Max)}
	sawNaN := values.min != nil && values.min.isNaN() || values.max != nil && values.max.isNaN()
	if sawNaN || values.min != nil && values.max != nil && values.min.compare(*values.max) > 0 {
		values = interval{}
	}
	e := extent{hasNulls: !bounds.NoNulls, intervals: []interval{values}}
	if d.encoding == floatKeys && !bounds.NoNaN {
		e.intervals = append(e.intervals, point(&value{float: math.NaN()}))
	}
	return e
}

func (d domain) boundOf(s scalar.Scalar) *value {
	v, f := valueOf(s)
	if !f.comparesWith(d.family) {
		return nil
	}
	v = d.adopt(v, false)
	return &v
}

// valueOf returns a scalar's value, or otherFamily if it has none that can be compared.
func valueOf(s scalar.Scalar) (value, family) {
	if s == nil || !s.IsValid() {
		return value{}, otherFamily
	}
	d := domainOf(s.DataType())
	switch s := s.(type) {
	case *scalar.Dictionary:
		if decoded, err := s.GetEncodedValue(); err == nil {
			return valueOf(decoded)
		}
	case *scalar.Boolean:
		return boolValue(s.Value), d.family
	case *scalar.Float16:
		return value{float: halfToFloat(s.Value.Uint16())}, d.family
	case *scalar.Float32:
		return value{float: float64(s.Value)}, d.family
	case *scalar.Float64:
		return value{float: s.Value}, d.family
	case scalar.BinaryScalar:
		return value{text: string(s.Data())}, d.family
	}
	if stored := storedInteger(s); stored != nil && d.family != otherFamily {
		return d.valueOf(stored), d.family
	}
	return value{}, otherFamily
}

// storedInteger returns the integer in which a scalar is stored, or nil.
func storedInteger(s scalar.Scalar) *big.Int {
	switch s := s.(type) {
	case *scalar.Int8:
		return big.NewInt(int64(s.Value))
	case *scalar.Int16:
		return big.NewInt(int64(s.Value))
	case *scalar.Int32:
		return big.NewInt(int64(s.Value))
	case *scalar.Int64:
		return big.NewInt(s.Value)
	case *scalar.Uint8:
		return big.NewInt(int64(s.Value))
	case *scalar.Uint16:
		return big.NewInt(int64(s.Value))
	case *scalar.Uint32:
		return big.NewInt(int64(s.Value))
	case *scalar.Uint64:
		return new(big.Int).SetUint64(s.Value)
	case *scalar.Decimal32:
		return big.NewInt(int64(s.Value))
	case *scalar.Decimal64:
		return big.NewInt(int64(s.Value))
	case *scalar.Decimal128:
		return s.Value.BigInt()
	case *scalar.Decimal256:
		return s.Value.BigInt()
	case *scalar.Date32:
		return big.NewInt(int64(s.Value))
	case *scalar.Date64:
		return big.NewInt(int64(s.Value))
	case *scalar.Timestamp:
		return big.NewInt(int64(s.Value))
	case *scalar.Time32:
		return big.NewInt(int64(s.Value))
	case *scalar.Time64:
		return big.NewInt(int64(s.Value))
	case *scalar.Duration:
		return big.NewInt(int64(s.Value))
	}
	return nil
}
