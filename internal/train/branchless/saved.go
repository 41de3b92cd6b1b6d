package branchless

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// savedTree is a tree as the library saves it. Each of its lists has an item for each node.
type savedTree struct {
	output         int
	left, features []int
	// conditions has the threshold of a numeric split, and the value of a leaf.
	conditions    []float32
	missingGoLeft []byte
	// categories has the categories that lead right, as a part of the file's list. Other nodes than categorical splits have nil.
	categories    [][]byte
	hasCategories bool
}

// readTrees returns the trees of an ensemble, or false if they have dropout weights or vector leaves.
func readTrees(ensemble *ubjson.Value) ([]savedTree, bool) {
	if ensemble.Get("weight_drop") != nil {
		return nil, false
	}
	var trees []savedTree
	outputs := ensemble.Get("tree_info").Items
	for i, tree := range ensemble.Get("trees").Items {
		if tree.Get("leaf_weights") != nil {
			return nil, false
		}
		trees = append(trees, readTree(&tree, int(ubjson.Integer(outputs[i].Marker, outputs[i].Data))))
	}
	return trees, true
}

func readTree(tree *ubjson.Value, output int) savedTree {
	t := savedTree{
		output:        output,
		left:          integers(tree.Get("left_children")),
		features:      integers(tree.Get("split_indices")),
		missingGoLeft: tree.Get("default_left").Data,
	}
	for number := range slices.Chunk(tree.Get("split_conditions").Data, 4) {
		t.conditions = append(t.conditions, math.Float32frombits(binary.BigEndian.Uint32(number)))
	}
	t.categories = make([][]byte, len(t.left))
	all := tree.Get("categories").Data // of four bytes each
	starts, sizes := integers(tree.Get("categories_segments")), integers(tree.Get("categories_sizes"))
	for i, at := range integers(tree.Get("categories_nodes")) {
		t.categories[at] = all[4*starts[i]:][:4*sizes[i]]
		t.hasCategories = true
	}
	return t
}

// integers decodes a typed array.
func integers(array *ubjson.Value) []int {
	var numbers []int
	for number := range slices.Chunk(array.Data, ubjson.Size(array.Type)) {
		numbers = append(numbers, int(ubjson.Integer(array.Type, number)))
	}
	return numbers
}

func (t savedTree) isLeaf(at int) bool { return t.left[at] < 0 }

// input returns the feature and the kind of a split.
func (t savedTree) input(at int) input {
	return input{feature: t.features[at], categorical: t.categories[at] != nil}
}

// rightCategories yields the categories that a split leads right. A numeric split has none.
func (t savedTree) rightCategories(at int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for number := range slices.Chunk(t.categories[at], 4) {
			if !yield(int(binary.BigEndian.Uint32(number))) {
				return
			}
		}
	}
}

// depthBelow returns the number of splits between a node and its deepest leaf.
func (t savedTree) depthBelow(at int) int {
	if t.isLeaf(at) {
		return 0
	}
	return 1 + max(t.depthBelow(t.left[at]), t.depthBelow(t.left[at]+1))
}

// removeTrees leaves a model of no rounds.
func removeTrees(learner *ubjson.Value) {
	// Otherwise the library takes the model for untrained, and its base score for a placeholder.
	learner.Get("learner_model_param").Get("boost_from_average").Data = []byte("0")

	ensemble := learner.Get("gradient_booster").Get("model")
	ensemble.Get("gbtree_model_param").Get("num_trees").Data = []byte("0")
	ensemble.Get("trees").Items = nil
	ensemble.Get("tree_info").Items = nil
	roundStarts := ensemble.Get("iteration_indptr")
	roundStarts.Items = roundStarts.Items[:1]
}
