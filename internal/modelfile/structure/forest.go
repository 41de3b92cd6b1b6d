package structure

import (
	"errors"
	"fmt"
	"slices"
)

// The library keeps a categorical split as a set of bits up to its largest category, so a few bytes of a file can
// stand for 2 MiB. All such sets may take this much memory, and this much more for each byte of the file.
const (
	maxBitSetBytes     = 256 << 20
	bitSetBytesPerByte = 1024
)

// forest is the model of the boosters gbtree and dart.
type forest struct {
	// layouts has "gbtree" or "dart" for each place in the file where a model was found.
	layouts []string

	// declaredTrees is num_trees, or -1 if that is missing. trees is how many there are.
	declaredTrees, trees, parallelTrees int
	hasTrees, hasRoundStarts            bool
	// outputOfTree is tree_info, and roundStarts is iteration_indptr.
	outputOfTree, roundStarts []int32
	// weightLists has the length of each weight_drop.
	weightLists []int
	categories  categoryNames

	// The remaining fields sum up the trees.
	// leafSize is the number of values in the leaves of treeWithVectors, or 0 if all trees have one value in a leaf.
	leafSize, treeWithVectors int
	// lastFeature is the highest that a split uses, or -1. It is used in treeWithLastFeature.
	lastFeature, treeWithLastFeature int
	// lastCategory has, by feature, the highest category that a split uses.
	lastCategory map[int32]int32
	bitSetBytes  int
}

func newForest() forest {
	return forest{declaredTrees: -1, parallelTrees: 1, lastFeature: -1, lastCategory: map[int32]int32{}}
}

// members are all optional, because the booster's name may come later in the file, and gblinear has none of them.
func (f *forest) members(d *decoder) []member {
	return []member{
		{"gbtree_model_param", optional, func() {
			d.object(
				member{"num_trees", required, func() { f.declaredTrees = d.count() }},
				member{"num_parallel_tree", optional, func() { f.parallelTrees = d.count() }},
			)
		}},
		{"trees", optional, func() { f.readTrees(d) }},
		{"tree_info", optional, func() { f.outputOfTree = d.integers(nil) }},
		{"iteration_indptr", optional, func() {
			f.hasRoundStarts = true
			f.roundStarts = d.integers(nil)
		}},
		{"weight_drop", optional, func() { f.weightLists = append(f.weightLists, d.length()) }},
		{"cats", optional, func() { f.categories.read(d) }},
	}
}

func (f *forest) readTrees(d *decoder) {
	f.hasTrees = true
	var t tree // All trees share its memory.
	members := t.members(d)
	d.list(func() {
		if d.err != nil {
			d.skip()
			return
		}
		t.reset()
		d.object(members...)
		if d.err == nil {
			d.err = f.add(&t)
		}
		if d.err != nil {
			d.err = fmt.Errorf("in tree %d, %w", f.trees, d.err)
		}
		f.trees++
	})
}

// add checks the next tree, and notes what must later be compared with the rest of the model.
func (f *forest) add(t *tree) error {
	if t.id != f.trees {
		return fmt.Errorf("id is %d", t.id)
	}
	if t.hasVectorLeaves() && t.leafWeights == absent && t.lossChanges == absent {
		return errOldVectorLeaves
	}
	if err := t.check(); err != nil {
		return err
	}
	if t.hasVectorLeaves() {
		if f.leafSize != 0 && f.leafSize != t.leafSize {
			return fmt.Errorf("size_leaf_vector is %d, but it is %d in tree %d", t.leafSize, f.leafSize, f.treeWithVectors)
		}
		f.leafSize, f.treeWithVectors = t.leafSize, t.id
	}
	for node, feature := range t.features {
		if !t.isLeaf(int32(node)) && int(feature) > f.lastFeature {
			f.lastFeature, f.treeWithLastFeature = int(feature), t.id
		}
	}
	for i, node := range t.categorical.nodes {
		last := slices.Max(t.categorical.of(i))
		f.bitSetBytes += int(last) / 8
		if feature := t.features[node]; !t.isLeaf(node) {
			f.lastCategory[feature] = max(f.lastCategory[feature], last)
		}
	}
	return nil
}

func (f *forest) check(booster string, features, outputs, fileSize int) error {
	switch {
	case !slices.Equal(f.layouts, []string{booster}) || !f.hasTrees:
		return fmt.Errorf("the trees are missing, or not where the booster %s has them", booster)
	case f.declaredTrees < 0:
		return errors.New("gbtree_model_param is missing")
	case f.declaredTrees != f.trees:
		return fmt.Errorf("num_trees is %d, but the number of trees is %d", f.declaredTrees, f.trees)
	case f.parallelTrees < 1 || f.trees > 0 && f.parallelTrees > f.trees:
		return fmt.Errorf("num_parallel_tree is %d, but the number of trees is %d", f.parallelTrees, f.trees)
	case f.lastFeature >= features:
		return fmt.Errorf("tree %d splits on feature %d, but the number of features is %d", f.treeWithLastFeature, f.lastFeature, features)
	case f.leafSize != 0 && f.leafSize != outputs:
		return fmt.Errorf("in tree %d, size_leaf_vector is %d, but the number of outputs is %d", f.treeWithVectors, f.leafSize, outputs)
	case f.bitSetBytes > maxBitSetBytes+bitSetBytesPerByte*fileSize:
		return fmt.Errorf("its categorical splits would take %d MiB of memory", f.bitSetBytes>>20)
	}
	for _, weights := range f.weightLists {
		if weights != f.trees {
			return lengthError("weight_drop", weights, f.trees, "trees")
		}
	}
	if err := f.checkOutputs(outputs); err != nil {
		return err
	}
	if err := f.checkRounds(); err != nil {
		return err
	}
	return f.categories.check(features, f.lastCategory)
}

// checkOutputs checks that each tree adds to an output, and that each output has a tree.
func (f *forest) checkOutputs(outputs int) error {
	if len(f.outputOfTree) != f.trees {
		return lengthError("tree_info", len(f.outputOfTree), f.trees, "trees")
	}
	used := map[int32]bool{}
	for id, output := range f.outputOfTree {
		if output < 0 || int(output) >= outputs {
			return fmt.Errorf("tree_info gives tree %d to output %d, but the number of outputs is %d", id, output, outputs)
		}
		used[output] = true
	}
	if f.trees > 0 && f.leafSize == 0 && len(used) < outputs {
		return fmt.Errorf("num_class or num_target is %d, but only %d of those outputs have trees", outputs, len(used))
	}
	return nil
}

// checkRounds checks that the trees are divided into rounds.
func (f *forest) checkRounds() error {
	if f.hasRoundStarts {
		starts := f.roundStarts
		rounds := len(starts) - 1
		if rounds < 0 || rounds > f.trees || starts[0] != 0 || !slices.IsSorted(starts) || int(starts[rounds]) != f.trees {
			return fmt.Errorf("iteration_indptr does not rise from 0 to the number of trees, which is %d", f.trees)
		}
		return nil
	}
	// Before XGBoost 2.0, all rounds had the same number of trees.
	if f.trees == 0 {
		return errOldEmptyModel
	}
	perRound := f.parallelTrees * (int(slices.Max(f.outputOfTree)) + 1)
	if f.trees%perRound != 0 {
		return fmt.Errorf("its %d trees do not make whole rounds of %d", f.trees, perRound)
	}
	return nil
}
