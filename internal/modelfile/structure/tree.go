package structure

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	// noNode is the left child of a leaf.
	noNode = -1
	// noIndex is noNode without its top bit, where the library keeps a flag. It is written as the parent
	// of the root, and as the feature of a node that was pruned away.
	noIndex = math.MaxInt32
	// maxTreeDepth keeps the library's recursion over a tree within a thread's stack.
	maxTreeDepth = 5000
	// absent is the length or count in a member that a tree does not have.
	absent = -1
)

// tree has the indexes of one tree, and the lengths of its other lists.
type tree struct {
	id, nodes, deletedNodes, leafSize int

	left, right, parents, features []int32
	categorical                    categoricalSplits

	thresholds, defaults, baseWeights, leafWeights, lossChanges, hessians int

	// The memory of checkShape.
	reached []bool
	queue   []int32
}

// reset forgets those members that the next tree may lack.
func (t *tree) reset() {
	t.deletedNodes, t.leafWeights, t.lossChanges, t.hessians = absent, absent, absent, absent
	t.categorical.reset()
}

func (t *tree) members(d *decoder) []member {
	params := []member{
		{"num_nodes", required, func() { t.nodes = d.count() }},
		{"num_deleted", optional, func() { t.deletedNodes = d.count() }},
		{"size_leaf_vector", required, func() { t.leafSize = d.count() }},
		{"num_feature", required, func() { d.count() }},
	}
	return append(t.categorical.members(d), []member{
		{"id", required, func() { t.id = int(d.integer()) }},
		{"tree_param", required, func() { d.object(params...) }},
		{"left_children", required, func() { t.left = d.integers(t.left) }},
		{"right_children", required, func() { t.right = d.integers(t.right) }},
		{"parents", required, func() { t.parents = d.integers(t.parents) }},
		{"split_indices", required, func() { t.features = d.integers(t.features) }},
		{"split_conditions", required, func() { t.thresholds = d.length() }},
		{"default_left", required, func() { t.defaults = d.length() }},
		{"base_weights", required, func() { t.baseWeights = d.length() }},
		{"leaf_weights", optional, func() { t.leafWeights = d.length() }},
		{"loss_changes", optional, func() { t.lossChanges = d.length() }},
		{"sum_hessian", optional, func() { t.hessians = d.length() }},
	}...)
}

func (t *tree) hasVectorLeaves() bool { return t.leafSize > 1 }

func (t *tree) isLeaf(node int32) bool { return t.left[node] == noNode }

func (t *tree) has(node int32) bool { return node >= 0 && int(node) < t.nodes }

func (t *tree) check() error {
	if err := t.checkLengths(); err != nil {
		return err
	}
	if err := t.checkShape(); err != nil {
		return err
	}
	if err := t.checkDeletedNodes(); err != nil {
		return err
	}
	return t.categorical.check(t.nodes)
}

func (t *tree) checkLengths() error {
	if t.nodes == 0 {
		return errors.New("num_nodes is 0")
	}
	baseWeights := t.baseWeights
	if t.hasVectorLeaves() && baseWeights%t.nodes == 0 && baseWeights > 0 { // Each node has the same number of them.
		baseWeights = t.nodes
	}
	for _, list := range [...]struct {
		key    string
		length int
	}{
		{"left_children", len(t.left)}, {"right_children", len(t.right)}, {"parents", len(t.parents)},
		{"split_indices", len(t.features)}, {"split_conditions", t.thresholds}, {"default_left", t.defaults},
		{"base_weights", baseWeights}, {"loss_changes", t.lossChanges}, {"sum_hessian", t.hessians},
	} {
		if list.length == absent {
			return fmt.Errorf("%s is missing", list.key)
		}
		if list.length != t.nodes {
			return lengthError(list.key, list.length, t.nodes, "nodes")
		}
	}
	if t.hasVectorLeaves() && !t.categorical.hasTypes { // Only for other trees does the library fill them in.
		return errors.New("split_type is missing")
	}
	if t.hasVectorLeaves() && (t.leafWeights < 1 || t.leafWeights%t.leafSize != 0) {
		return fmt.Errorf("leaf_weights does not hold whole leaves of %d values", t.leafSize)
	}
	return nil
}

// checkShape walks the tree level by level, and fills in reached. Each node must be the child of the one
// parent that it names. The root names none, so no node can be reached twice, and there is no cycle.
func (t *tree) checkShape() error {
	if t.parents[0] != noNode && t.parents[0] != noIndex {
		return fmt.Errorf("the root has the parent %d", t.parents[0])
	}
	t.reached = append(t.reached[:0], make([]bool, t.nodes)...)
	t.queue = append(t.queue[:0], 0)
	for depth, start := 0, 0; start < len(t.queue); depth++ {
		if depth > maxTreeDepth {
			return fmt.Errorf("there are more than %d levels of splits", maxTreeDepth)
		}
		level := t.queue[start:]
		start = len(t.queue)
		for _, node := range level {
			if err := t.checkNode(node); err != nil {
				return err
			}
			t.reached[node] = true
			if !t.isLeaf(node) {
				t.queue = append(t.queue, t.left[node], t.right[node])
			}
		}
	}
	return nil
}

func (t *tree) checkNode(node int32) error {
	left, right := t.left[node], t.right[node]
	if t.isLeaf(node) {
		// A vector leaf keeps its place in leaf_weights as its right child.
		if t.hasVectorLeaves() && (right < 0 || int(right) >= t.leafWeights/t.leafSize) {
			return fmt.Errorf("node %d is leaf %d, but leaf_weights holds %d leaves", node, right, t.leafWeights/t.leafSize)
		}
		return nil
	}
	for _, child := range [...]int32{left, right} {
		if !t.has(child) {
			return fmt.Errorf("node %d has the child %d, but the number of nodes is %d", node, child, t.nodes)
		}
		if t.parents[child] != node {
			return fmt.Errorf("node %d has the child %d, whose parent is another", node, child)
		}
	}
	if right != left+1 { // To go right, the library adds 1 to the left child.
		return fmt.Errorf("node %d has the children %d and %d, but the right one must follow the left", node, left, right)
	}
	if t.features[node] < 0 {
		return fmt.Errorf("node %d splits on feature %d", node, t.features[node])
	}
	return nil
}

// checkDeletedNodes checks that the nodes which the root does not lead to are those that pruning has deleted.
func (t *tree) checkDeletedNodes() error {
	deleted, declared := t.nodes-len(t.queue), max(t.deletedNodes, 0)
	if t.deletedNodes == absent && slices.Contains(t.features, noIndex) {
		return errOldPruning
	}
	if deleted != declared || deleted > 0 && t.hasVectorLeaves() {
		return fmt.Errorf("the root leads to %d of %d nodes, and num_deleted is %d", len(t.queue), t.nodes, declared)
	}
	for node := range int32(t.nodes) {
		// The library looks up the parent even of a deleted node.
		if !t.reached[node] && (t.features[node] != noIndex || !t.isLeaf(node) || !t.has(t.parents[node])) {
			return fmt.Errorf("node %d is neither part of the tree nor a deleted leaf", node)
		}
	}
	return nil
}
