package branchless

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
	"github.com/xgbrun/xgbrun/internal/sorting"
)

const (
	// maxDepth bounds the steps that are wasted in a lopsided tree, where every row takes as many as the deepest leaf needs.
	maxDepth = 16
	// maxEntries keeps the tables of directions within 64 MiB.
	maxEntries = 8 * 64 << 20
)

// Compile reads a model as libxgboost has saved it in UBJSON. It returns the trees, and a model of all else, with
// which the library can turn margins into predictions.
//
// The forest is nil if the trees are better left to the library: few have a categorical split, they have vector
// leaves or dropout weights, or they exceed a limit.
func Compile(model []byte, features int) (forest *Forest, withoutTrees []byte) {
	root, ok := ubjson.Parse(model)
	if !ok {
		return nil, nil
	}
	learner := root.Get("learner")
	booster := learner.Get("gradient_booster")
	if string(booster.Get("name").Data) != "gbtree" {
		return nil, nil
	}
	saved, ok := readTrees(booster.Get("model"))
	if !ok || !worthCompiling(saved) {
		return nil, nil
	}
	c := compiler{forest: &Forest{features: features}, inputOf: map[input]int{}}
	for _, t := range saved {
		c.addInputs(t)
	}
	c.addTable(1) // Leaves read this one, with their offset of 0.
	for _, t := range saved {
		if !c.addTree(t) {
			return nil, nil
		}
	}
	removeTrees(learner)
	return c.forest, root.Append(nil)
}

// worthCompiling reports whether more than a tenth of the trees have a categorical split.
// On the others the library is as fast as a Forest, or a little faster.
func worthCompiling(trees []savedTree) bool {
	categorical := 0
	for _, t := range trees {
		if t.hasCategories {
			categorical++
		}
	}
	return 10*categorical > len(trees)
}

// compiler builds a Forest.
type compiler struct {
	forest *Forest
	// inputOf finds an input by its feature and kind.
	inputOf map[input]int
	// entries counts those of all tables so far.
	entries int
}

// addInputs notes the features and the categories that a tree's splits read.
func (c *compiler) addInputs(t savedTree) {
	for at := range t.left {
		if t.isLeaf(at) {
			continue
		}
		reads := t.input(at)
		if _, known := c.inputOf[reads]; !known {
			c.inputOf[reads] = len(c.forest.inputs)
			c.forest.inputs = append(c.forest.inputs, reads)
		}
		in := &c.forest.inputs[c.inputOf[reads]]
		for category := range t.rightCategories(at) {
			in.categories = max(in.categories, category+1)
		}
	}
}

// addTree returns false if the tree does not fit a Forest.
func (c *compiler) addTree(saved savedTree) bool {
	t := tree{output: saved.output, depth: saved.depthBelow(0), nodes: make([]node, len(saved.left)), values: saved.conditions}
	if t.depth > maxDepth {
		return false
	}
	for at := range t.nodes {
		if saved.isLeaf(at) {
			t.nodes[at] = node{left: uint32(at)}
			continue
		}
		split, ok := c.addSplit(saved, at)
		if !ok {
			return false
		}
		t.nodes[at] = split
	}
	c.forest.trees = append(c.forest.trees, t)
	return true
}

// addSplit makes the table of a split, and returns its node. It returns false if the split does not fit a Forest.
func (c *compiler) addSplit(t savedTree, at int) (node, bool) {
	place := c.inputOf[t.input(at)]
	in := c.forest.inputs[place]
	split := node{firstKey: uint32(firstKeyOf(place)), left: uint32(t.left[at])}
	var table int
	if in.categorical {
		table = c.addTable(firstCategoryEntry + in.categories)
		for category := range t.rightCategories(at) {
			c.leadRight(table + firstCategoryEntry + category)
		}
	} else {
		threshold := t.conditions[at]
		if math.IsNaN(float64(threshold)) { // It has no place in the order of keys.
			return node{}, false
		}
		table = c.addTable(notBelowEntry + 1)
		c.leadRight(table + notBelowEntry)
		split.offset = 1<<32 - uint64(sorting.FloatKey(threshold))
	}
	if t.missingGoLeft[at] == 0 {
		c.leadRight(table + missingEntry)
	}
	split.offset += uint64(table) << 32
	return split, c.entries <= maxEntries
}

// addTable adds entries that all lead left, and returns the first.
func (c *compiler) addTable(entries int) int {
	first := c.entries
	c.entries += entries
	for 64*len(c.forest.directions) < c.entries {
		c.forest.directions = append(c.forest.directions, 0)
	}
	return first
}

func (c *compiler) leadRight(entry int) {
	c.forest.directions[entry/64] |= 1 << (entry % 64)
}
