package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
)

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// defaultValue reads a value in Iceberg's JSON form. as is the Arrow type of t.
func defaultValue(t fieldType, as arrow.DataType, value json.RawMessage) (scalar.Scalar, error) {
	builder := array.NewBuilder(memory.DefaultAllocator, as)
	if err := appendValue(builder, t, value); err != nil {
		return nil, err
	}
	return scalar.GetScalar(builder.NewArray(), 0)
}

func appendValue(builder array.Builder, t fieldType, value json.RawMessage) error {
	if isNull(value) {
		builder.AppendNull()
		return nil
	}
	switch t.Name {
	case "list":
		return appendList(builder.(*array.ListBuilder), t, value)
	case "map":
		return appendMap(builder.(*array.MapBuilder), t, value)
	case "struct":
		return appendStruct(builder.(*array.StructBuilder), t, value)
	}
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(value, &text); err != nil {
			return err
		}
	}
	plain, err := plainDefault(builder.Type(), text)
	if err != nil {
		return err
	}
	typed, err := toScalar(builder.Type(), plain)
	if err != nil {
		return err
	}
	return scalar.Append(builder, typed)
}

func appendList(builder *array.ListBuilder, t fieldType, value json.RawMessage) error {
	var elements []json.RawMessage
	if err := json.Unmarshal(value, &elements); err != nil {
		return err
	}
	builder.Append(true)
	return appendAll(builder.ValueBuilder(), *t.Element, elements)
}

func appendMap(builder *array.MapBuilder, t fieldType, value json.RawMessage) error {
	var entries struct{ Keys, Values []json.RawMessage }
	if err := json.Unmarshal(value, &entries); err != nil {
		return err
	}
	builder.Append(true)
	if err := appendAll(builder.KeyBuilder(), *t.Key, entries.Keys); err != nil {
		return err
	}
	if len(entries.Keys) != len(entries.Values) || builder.KeyBuilder().NullN() > 0 {
		return errors.New("each value needs a key")
	}
	return appendAll(builder.ItemBuilder(), *t.Value, entries.Values)
}

func appendStruct(builder *array.StructBuilder, t fieldType, value json.RawMessage) error {
	var byID map[int]json.RawMessage
	if err := json.Unmarshal(value, &byID); err != nil {
		return err
	}
	builder.Append(true)
	for i, f := range t.Fields {
		inner, given := byID[f.ID]
		if !given {
			inner = f.Default
		}
		if err := appendValue(builder.FieldBuilder(i), f.Type, inner); err != nil {
			return err
		}
	}
	return nil
}

func appendAll(builder array.Builder, t fieldType, values []json.RawMessage) error {
	for _, value := range values {
		if err := appendValue(builder, t, value); err != nil {
			return err
		}
	}
	return nil
}

// plainDefault reads the text of a primitive value.
func plainDefault(t arrow.DataType, text string) (any, error) {
	switch t.ID() {
	case arrow.BOOL:
		return strconv.ParseBool(text)
	case arrow.INT32, arrow.INT64:
		return strconv.ParseInt(text, 10, 64)
	case arrow.FLOAT32:
		return strconv.ParseFloat(text, 32)
	case arrow.FLOAT64:
		return strconv.ParseFloat(text, 64)
	case arrow.DECIMAL128:
		if number, ok := new(big.Rat).SetString(text); ok {
			return number, nil
		}
	case arrow.DATE32:
		return time.Parse(time.DateOnly, text)
	case arrow.TIME64:
		micros, err := arrow.Time64FromString(text, arrow.Microsecond)
		return int64(micros), err
	case arrow.TIMESTAMP:
		if zoned, err := time.Parse(time.RFC3339, text); err == nil {
			return zoned, nil
		}
		return time.Parse("2006-01-02T15:04:05", text)
	case arrow.BINARY:
		return hex.DecodeString(text)
	}
	return text, nil
}
