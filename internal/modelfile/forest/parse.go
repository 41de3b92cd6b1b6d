package forest

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

var errUnknownForm = errors.New("libxgboost stores its trees in a form that xgbrun does not know")

// boosterPath leads from the root of a model to the object that holds its trees.
var boosterPath = []string{"learner", "gradient_booster", "model"}

// Parse takes a model's file apart. The result points into file.
func Parse(file []byte) (Model, error) {
	list := findTrees(file)
	if list.end == 0 {
		return Model{}, errUnknownForm
	}
	root, whole := ubjson.Parse(slices.Concat(ubjson.AppendArrayStart(slices.Clone(file[:list.start]), 0), file[list.end:]))
	booster := boosterOf(&root)
	if !whole || booster.Get("gbtree_model_param") == nil || root.Get("learner").Get("attributes") == nil {
		return Model{}, errUnknownForm
	}
	outputs, starts := integers(booster.Get("tree_info")), integers(booster.Get("iteration_indptr"))
	trees := len(list.bounds) - 1
	if len(outputs) != trees || len(starts) == 0 || starts[0] != 0 || starts[len(starts)-1] != trees || !slices.IsSorted(starts) {
		return Model{}, errUnknownForm
	}

	m := Model{weights: floats(booster.Get("weight_drop"))}
	for i, end := range starts[1:] {
		m.add(round{trees: file[list.bounds[starts[i]]:list.bounds[end]], outputs: outputs[starts[i]:end]})
	}
	describeTrees(booster, nil, []int{0}, nil)
	m.shell = root.Append(nil)
	return m, nil
}

func boosterOf(root *ubjson.Value) *ubjson.Value {
	for _, key := range boosterPath {
		root = root.Get(key)
	}
	return root
}

// treeList is where the array of trees stands in a file.
type treeList struct {
	start, end int
	// bounds has the start of each tree, and the end of the last.
	bounds []int
}

// findTrees passes over a file without decoding its trees. The result is zero if it has no such array.
func findTrees(file []byte) (list treeList) {
	r := ubjson.NewReader(file)
	offset := func() int { return len(file) - r.Unread() }
	var descend func(path []string)
	descend = func(path []string) {
		if len(path) == 0 {
			list.start = offset()
			r.Read(func([]byte) {
				list.bounds = append(list.bounds, offset())
				r.Skip()
			})
			list.end = offset()
			list.bounds = append(list.bounds, list.end)
			return
		}
		r.Read(func(key []byte) {
			if string(key) == path[0] {
				descend(path[1:])
			} else {
				r.Skip()
			}
		})
	}
	descend(append(slices.Clone(boosterPath), "trees"))
	if r.Broken() {
		return treeList{}
	}
	return list
}

// integers returns the whole numbers in an array without a type, which may be nil.
func integers(array *ubjson.Value) (numbers []int) {
	for _, item := range array.List() {
		if ubjson.IsInteger(item.Marker) {
			numbers = append(numbers, int(ubjson.Integer(item.Marker, item.Data)))
		}
	}
	return numbers
}

// floats is as integers.
func floats(array *ubjson.Value) (numbers []float32) {
	for _, item := range array.List() {
		if item.Marker == 'd' {
			numbers = append(numbers, math.Float32frombits(binary.BigEndian.Uint32(item.Data)))
		}
	}
	return numbers
}
