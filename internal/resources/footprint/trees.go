package footprint

import "math"

// How trees grow, from runs on the sample flights and on noisy made-up rows. Other data may differ by a factor of two or more.
const (
	// Trees are full down to fullLevels. Each further level multiplies their nodes by levelGrowth.
	fullLevels  = 6
	levelGrowth = 1.8
	// A tree of any depth ends at about so many nodes for each row that min_child_weight asks for. Classes have small hessians.
	nodesPerRow, nodesPerRowOfClasses = 0.75, 0.1
)

const (
	// nodeBytes is what a node takes in the library, and driverNodeBytes in the driver. A vector leaf adds outputBytes for each output.
	nodeBytes, driverNodeBytes, outputBytes = 70, 40, 12
	// cachedNodes is the most histograms that the library keeps by default.
	cachedNodes = 1 << 16
)

// Growth is what decides the size of the trees, besides Job.Depth. It only gives a guess, so no job is refused for it.
type Growth struct {
	// Rows counts the training rows of all workers, divided by min_child_weight. If it is 0, trees count as small.
	Rows float64
	// Leaves, if not 0, is max_leaves.
	Leaves int
	// Classifies and VectorLeaves describe the objective and the trees.
	Classifies, VectorLeaves bool
	// WithDriver says that the worker may share its memory with the driver, which holds the model too.
	WithDriver bool
}

// nodes guesses how many nodes a tree has down to a depth, where 0 is no limit.
func (g Growth) nodes(depth int) float64 {
	most := nodesPerRow * g.Rows
	if g.Classifies {
		most = nodesPerRowOfClasses * g.Rows
	}
	nodes := most
	if depth > 0 && most > 0 {
		unlimited := math.Exp2(float64(min(depth, fullLevels)+1)) * math.Pow(levelGrowth, float64(max(depth-fullLevels, 0)))
		nodes = 1 / (1/unlimited + 1/most)
	}
	if g.Leaves > 0 {
		return min(nodes, 2*float64(g.Leaves))
	}
	return nodes
}

// valuesPerNode returns how many outputs each node of a tree has.
func (j Job) valuesPerNode() int64 {
	if j.Growth.VectorLeaves {
		return int64(max(j.Outputs, 1))
	}
	return 1
}

// Model returns the part of Need that is for the trees.
func (j Job) Model() int64 {
	perNode := nodeBytes + outputBytes*(j.valuesPerNode()-1)
	if j.Growth.WithDriver {
		perNode += driverNodeBytes
	}
	perTree := max(treeBytes, j.Growth.nodes(j.Depth)*float64(perNode))
	return int64(min(perTree*float64(j.Trees), math.MaxInt64/4))
}

// Histograms returns the part of Need that is for histograms. The library keeps one for each node above the last level.
func (j Job) Histograms() int64 {
	nodes := min(int64(1)<<fullDepth, j.Train.Rows)
	switch {
	case j.Depth == 0:
		nodes = max(nodes, int64(j.Growth.nodes(0)))
	case j.Depth <= fullDepth:
		nodes = min(nodes, 1<<j.Depth)
	default:
		nodes = max(nodes, int64(j.Growth.nodes(j.Depth-1)))
	}
	if j.Nodes > 0 {
		nodes = min(nodes, int64(j.Nodes))
	} else {
		nodes = min(nodes, cachedNodes)
	}
	return 16 * int64(j.Bins) * j.valuesPerNode() * (nodes + int64(j.Threads))
}

// Least returns the job with small trees, whose Need is one that the real job cannot do without.
func (j Job) Least() Job {
	j.Growth = Growth{}
	return j
}
