// Package dmatrix turns Arrow data into libxgboost's matrices.
//
// Every column becomes float32, as it would inside the library, with NaN for
// missing. Rows are decoded once into a Spool, which the library then reads as
// often as it needs. The result depends on the values alone, never on how files
// type, encode or batch them.
package dmatrix

import (
	"iter"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// Column says how one input column is encoded.
type Column struct {
	Name string
	// Role is what messages call the column, such as "label". The default is "feature".
	Role string
	// Dictionary, if set, turns values into category codes. Otherwise they are
	// numbers: bools are 0 and 1, and dates, timestamps and durations are seconds.
	Dictionary *Dictionary
	// Required refuses missing values, and categories that the Dictionary lacks.
	Required bool
	// Check, if set, vets each value that is not missing. It returns "" or what is
	// needed instead, such as "weights must not be negative". By default, all but infinities pass.
	Check func(float32) string
	// Observe, if set, is called with each array and its encoded values, once those have passed. It must keep neither,
	// and may be called from several goroutines at once. Its error ends the encoding.
	Observe func(values arrow.Array, encoded []float32) error
	// Divert, if set, makes Fill pass the column's arrays to it instead of encoding them. rows yields the index of each
	// selected value, and its row in the spool. It may be called from several goroutines at once.
	Divert func(values arrow.Array, rows iter.Seq2[int, int]) error
}

// Encode fills dst, which must be as long as values. An error about a value is
// a *job.Error whose Row counts from 1 in values.
func (c Column) Encode(dst []float32, values arrow.Array) error {
	if err := c.encode(dst, values); err != nil {
		return err
	}
	c.Dictionary.unknownToMissing(dst)
	return nil
}

// encode is Encode, but leaves unknownCode for the categories that the Dictionary lacks.
func (c Column) encode(dst []float32, values arrow.Array) error {
	if c.Role == "" {
		c.Role = "feature"
	}
	var err error
	if c.Dictionary != nil {
		err = c.Dictionary.encode(dst, c, values)
	} else if !convertNumbers(dst, values) {
		err = fault.File("", c.Name, "%s %q has the type %v, which holds no numbers", c.Role, c.Name, values.DataType())
	}
	if err != nil {
		return err
	}
	for i, v := range dst {
		if v-v == 0 && !c.Required && c.Check == nil { // v-v is 0 only for finite values.
			continue
		}
		if problem := c.problem(v, values, i); problem != "" {
			return fault.Cell(c.Name, i, "%s %q %s", c.Role, c.Name, problem)
		}
	}
	if c.Observe != nil {
		return c.Observe(values, dst)
	}
	return nil
}

// problem says what is wrong with v, which is the i-th of values once encoded, or returns "".
func (c Column) problem(v float32, values arrow.Array, i int) string {
	switch {
	case isMissing(v) && !c.Required:
		return ""
	case isMissing(v) && (c.Dictionary != nil || values.IsNull(i) || values.DataType().ID() == arrow.NULL):
		return "is null; drop or fill such rows"
	case isMissing(v):
		return "is NaN; drop or fill such rows"
	case c.Dictionary != nil && v == unknownCode:
		return "is " + strconv.Quote(values.ValueStr(i)) + ", which the training data does not have"
	case c.Check != nil:
		if need := c.Check(v); need != "" {
			return "is " + values.ValueStr(i) + ", but " + need
		}
	case math.IsInf(float64(v), 0):
		return "is " + values.ValueStr(i) + ", which is infinite as a float32; replace such values with null or a finite number"
	}
	return ""
}

var missing = float32(math.NaN())

func isMissing(v float32) bool { return math.IsNaN(float64(v)) }
