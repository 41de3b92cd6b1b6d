package ubjson

import (
	"encoding/binary"
	"math"
	"slices"
)

// Text returns a string.
func Text(text string) Value { return Value{Marker: 'S', Data: []byte(text)} }

// Float returns a 32-bit number.
func Float(f float32) Value {
	return Value{Marker: 'd', Data: binary.BigEndian.AppendUint32(nil, math.Float32bits(f))}
}

// Int returns a whole number that is not negative, in as many bytes as libxgboost would give it.
func Int(n int) Value {
	var marker byte
	switch {
	case n < math.MaxInt8:
		marker = 'i'
	case n < math.MaxInt16:
		marker = 'I'
	case n < math.MaxInt32:
		marker = 'l'
	default:
		marker = 'L'
	}
	return Value{Marker: marker, Data: binary.BigEndian.AppendUint64(nil, uint64(n))[8-Size(marker):]}
}

// Array returns an array without a type, which has the value that convert gives for each item.
func Array[T any](items []T, convert func(T) Value) Value {
	array := Value{Marker: '[', Items: make([]Value, len(items))}
	for i, item := range items {
		array.Items[i] = convert(item)
	}
	return array
}

// Set adds a member to an object, or replaces it. Keys stay sorted, as libxgboost has them.
func (v *Value) Set(key string, member Value) {
	v.Delete(key)
	at, _ := slices.BinarySearch(v.Keys, key)
	v.Keys = slices.Insert(v.Keys, at, key)
	v.Items = slices.Insert(v.Items, at, member)
}

// Delete removes a member of an object, if it is there.
func (v *Value) Delete(key string) {
	if at := slices.Index(v.Keys, key); at >= 0 {
		v.Keys = slices.Delete(v.Keys, at, at+1)
		v.Items = slices.Delete(v.Items, at, at+1)
	}
}
