// Package branchless adds up the leaves of trees that have categorical splits, to the same bits as libxgboost.
//
// At each node of such a tree the library branches on whether the value is missing, on the kind of split, and on the
// category. The processor cannot predict those branches, so the tree costs several times as much as a numeric one.
// Here every node does the same arithmetic. Each value becomes a key, and each node has a table of directions:
//
//	entry = (key + node.offset) >> 32
//	next  = node.left + directions[entry]
//
// The upper half of a key picks an entry of the node's table, and the upper half of the offset is where that table starts.
//
//	entry  of a numeric split        of a categorical split
//	0      missing                   missing
//	1      below the threshold       a category that no split names
//	2      not below the threshold   category 0
//	3...                             category 1 and so on
//
// The lower half of a number's key is its sorting.FloatKey. The lower half of the offset is what that lacks at the
// threshold to overflow, so the carry moves a number from entry 1 to entry 2.
package branchless

import (
	"math"

	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/sorting"
)

// The entries of a table of directions.
const (
	missingEntry = 0

	belowEntry    = 1
	notBelowEntry = 2

	otherCategoryEntry = 1
	firstCategoryEntry = 2
)

const (
	// blockRows go down a tree together, so that the processor can overlap their steps.
	blockRows = 128
	// taskRows is how many rows a thread takes at a time.
	taskRows = 8 * blockRows
)

// Forest is the trees of a model. It is safe for concurrent use.
type Forest struct {
	// features is the number of columns in the rows to score.
	features int
	inputs   []input
	trees    []tree
	// directions has the tables of all nodes, with a bit for each entry. It is set if the entry leads right.
	directions []uint64
}

// input is a feature, as one kind of split reads it.
type input struct {
	feature     int
	categorical bool
	// categories is one more than the largest category that a split names.
	categories int
}

type tree struct {
	// output is the class or target that the tree adds to.
	output int
	depth  int
	nodes  []node
	// values has the value of each leaf, at the place of its node.
	values []float32
}

// node is a split or a leaf. A leaf is its own left child, and always leads left.
type node struct {
	offset uint64
	// firstKey is where the node's input starts among the keys of a block.
	firstKey uint32
	// left is the left child. The right one follows it.
	left uint32
}

// firstKeyOf returns where an input starts among the keys of a block. Before all inputs come zeros, which leaves read.
func firstKeyOf(input int) int { return (input + 1) * blockRows }

// AddTo adds the leaves that each row reaches to its margins. Both values and margins come column after column,
// with a column for each feature and for each output. NaN is a missing value.
func (f *Forest) AddTo(margins, values []float32, threads int) {
	rows := len(values) / f.features
	tasks := (rows + taskRows - 1) / taskRows
	parallel.For(tasks, threads, func(task int) {
		keys := make([]uint64, firstKeyOf(len(f.inputs)))
		end := min((task+1)*taskRows, rows)
		for start := task * taskRows; start < end; start += blockRows {
			size := min(blockRows, end-start)
			for i, in := range f.inputs {
				in.makeKeys(keys[firstKeyOf(i):], values[in.feature*rows+start:][:size])
			}
			// Sums of floats depend on their order. The library too adds one tree after the other.
			for _, t := range f.trees {
				t.addTo(margins[t.output*rows+start:][:size], keys, f.directions)
			}
		}
	})
}

func (in input) makeKeys(keys []uint64, values []float32) {
	for i, value := range values {
		switch {
		case math.IsNaN(float64(value)):
			keys[i] = missingEntry << 32
		case !in.categorical:
			keys[i] = belowEntry<<32 | uint64(sorting.FloatKey(value))
		case value < 0 || value >= float32(in.categories):
			keys[i] = otherCategoryEntry << 32
		default:
			keys[i] = (firstCategoryEntry + uint64(value)) << 32
		}
	}
}

// addTo adds the tree's leaves to the margins of one block.
func (t *tree) addTo(margins []float32, keys, directions []uint64) {
	var block [blockRows]uint32
	reached := block[:len(margins)] // Each row starts at node 0, the root.
	for range t.depth {
		descend(reached, t.nodes, keys, directions)
	}
	for row, leaf := range reached {
		margins[row] += t.values[leaf]
	}
}

// descend moves each row of a block one level down from the node that it has reached.
// If it were inlined, its variables would no longer fit in registers.
//
//go:noinline
func descend(reached []uint32, nodes []node, keys, directions []uint64) {
	for row, at := range reached {
		n := &nodes[at]
		entry := (keys[int(n.firstKey)+row] + n.offset) >> 32
		var right uint32
		if directions[entry/64]&(1<<(entry%64)) != 0 { // This compiles to a bit test, without a jump.
			right = 1
		}
		reached[row] = n.left + right
	}
}
