package cgo

// #include "shim.h"
import "C"

import (
	"encoding/json"
	"fmt"
	"unsafe"

	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
)

// Feature describes one input of a model.
//
//	struct {
//		// Name is f0, f1 and so on, as XGBoost calls them, if the model has no feature names.
//		Name        string
//		Categorical bool
//		// Categories is empty if the model was trained on bare codes.
//		Categories Categories
//	}
type Feature = signature.Feature

func featureType(categorical bool) string {
	if categorical {
		return "c"
	}
	return "float"
}

// SetFeatures stores the features' names and types, which the library does not
// take from the training matrix. It does take the categories from there.
func (b *Booster) SetFeatures(features []Feature) error {
	names, types := make([]string, len(features)), make([]string, len(features))
	for i, f := range features {
		names[i], types[i] = f.Name, featureType(f.Categorical)
	}
	return b.do(func(args *arguments) error {
		values, n := args.texts(names)
		if err := check(C.xr_XGBoosterSetStrFeatureInfo(b.handle, args.text("feature_name"), values, n)); err != nil {
			return err
		}
		values, n = args.texts(types)
		return check(C.xr_XGBoosterSetStrFeatureInfo(b.handle, args.text("feature_type"), values, n))
	})
}

// Features describes the inputs of a trained model.
func (b *Booster) Features() (features []Feature, err error) {
	err = b.do(func(args *arguments) error {
		var n C.uint64_t
		if err := check(C.xr_XGBoosterGetNumFeature(b.handle, &n)); err != nil {
			return err
		}
		names, err := b.featureInfo(args, "feature_name")
		if err != nil {
			return err
		}
		types, err := b.featureInfo(args, "feature_type")
		if err != nil {
			return err
		}
		features = make([]Feature, n)
		for i := range features {
			features[i].Name = fmt.Sprintf("f%d", i)
			if i < len(names) {
				features[i].Name = names[i]
			}
			features[i].Categorical = i < len(types) && types[i] == featureType(true)
		}
		return b.readCategories(args, features)
	})
	return features, err
}

// featureInfo returns the features' names or types. The library does not check that there is one for each feature.
func (b *Booster) featureInfo(args *arguments, field string) ([]string, error) {
	var n C.uint64_t
	var values *C.text
	if err := check(C.xr_XGBoosterGetStrFeatureInfo(b.handle, args.text(field), &n, &values)); err != nil {
		return nil, err
	}
	var texts []string
	for _, value := range unsafe.Slice(values, n) {
		texts = append(texts, C.GoString(value))
	}
	return texts, nil
}

// libraryArray describes an array in the library's memory, in NumPy's array interface.
type libraryArray struct {
	Data    []json.RawMessage
	Typestr string
	Shape   []int
}

// view returns the array's values without copying them.
func view[T any](array libraryArray) []T {
	var address uintptr
	if len(array.Data) == 0 || len(array.Shape) == 0 || json.Unmarshal(array.Data[0], &address) != nil {
		return nil
	}
	return unsafe.Slice((*T)(C.xr_pointer(C.uintptr_t(address))), array.Shape[0])
}

// widen copies an array of integers into int64s.
func widen[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](array libraryArray) []int64 {
	var out []int64
	for _, v := range view[T](array) {
		out = append(out, int64(v))
	}
	return out
}

// integerReaders is keyed by NumPy's type string, without the byte order that it starts with.
var integerReaders = map[string]func(libraryArray) []int64{
	"i1": widen[int8], "i2": widen[int16], "i4": widen[int32], "i8": widen[int64],
	"u1": widen[uint8], "u2": widen[uint16], "u4": widen[uint32], "u8": widen[uint64],
}

// readCategories fills in the Categories of the features for which the model stores any.
func (b *Booster) readCategories(args *arguments, features []Feature) error {
	if b.linear {
		return nil
	}
	var handle C.handle
	var description C.text
	if err := check(C.xr_XGBoosterGetCategoriesExportToArrow(b.handle, args.text("{}"), &handle, &description)); err != nil {
		return err
	}
	if handle == nil {
		return nil
	}
	defer b.thread.own(handle, func(h C.handle) *C.char { return C.xr_XGBCategoriesFree(h) }).release()
	var columns []*struct {
		libraryArray                 // integer categories
		Offsets, Values libraryArray // text categories
	}
	if err := json.Unmarshal([]byte(C.GoString(description)), &columns); err != nil {
		return fmt.Errorf("libxgboost: reading the model's categories: %w", err)
	}
	for i, column := range columns[:min(len(columns), len(features))] {
		names := &features[i].Categories
		switch {
		case column == nil: // a numeric feature
		case column.Typestr == "": // text
			offsets, bytes := view[int32](column.Offsets), view[byte](column.Values)
			for k := 1; k < len(offsets); k++ {
				if offsets[k-1] < 0 || offsets[k-1] > offsets[k] || int(offsets[k]) > len(bytes) {
					return fmt.Errorf("the categories of feature %d are damaged", i)
				}
				names.Text = append(names.Text, string(bytes[offsets[k-1]:offsets[k]]))
			}
		case integerReaders[column.Typestr[1:]] != nil:
			names.Ints = integerReaders[column.Typestr[1:]](column.libraryArray)
		default:
			return fmt.Errorf("the categories of feature %d have the unsupported type %s", i, column.Typestr)
		}
	}
	return nil
}

// Attr returns a string that is stored in the model, or "".
func (b *Booster) Attr(key string) (value string, err error) {
	err = b.do(func(args *arguments) error {
		var out C.text
		var found C.int
		err := check(C.xr_XGBoosterGetAttr(b.handle, args.text(key), &out, &found))
		value = C.GoString(out)
		return err
	})
	return value, err
}

// SetAttr stores a string in the model. An empty one removes the key.
func (b *Booster) SetAttr(key, value string) error {
	return b.do(func(args *arguments) error {
		var text C.text
		if value != "" {
			text = args.text(value)
		}
		return check(C.xr_XGBoosterSetAttr(b.handle, args.text(key), text))
	})
}
