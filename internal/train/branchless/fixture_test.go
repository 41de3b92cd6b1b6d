package branchless

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
)

const features, outputs = 5, 3

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// thresholds are few, so that many values equal one.
var thresholds = []float32{
	-math.MaxFloat32, -2.5, -1, -math.SmallestNonzeroFloat32, float32(math.Copysign(0, -1)), 0,
	math.SmallestNonzeroFloat32, 0.5, 1, 3, 64, math.MaxFloat32,
}

// jsonTree is a tree as a model in JSON has it.
type jsonTree struct {
	ID          int               `json:"id"`
	Params      map[string]string `json:"tree_param"`
	Left        []int             `json:"left_children"`
	Right       []int             `json:"right_children"`
	Parents     []int             `json:"parents"`
	Features    []int             `json:"split_indices"`
	Conditions  []json.Number     `json:"split_conditions"`
	DefaultLeft []int             `json:"default_left"`
	Types       []int             `json:"split_type"`

	CategoricalNodes []int `json:"categories_nodes"`
	Starts           []int `json:"categories_segments"`
	Sizes            []int `json:"categories_sizes"`
	Categories       []int `json:"categories"`

	BaseWeights []json.Number `json:"base_weights"`
	LossChanges []json.Number `json:"loss_changes"`
	Hessians    []json.Number `json:"sum_hessian"`
}

// jsonFloat always writes an exponent, since the library refuses an integer in place of a float.
func jsonFloat(v float32) json.Number {
	return json.Number(strconv.FormatFloat(float64(v), 'E', -1, 32))
}

// shape says what random trees to draw.
type shape struct {
	depth int
	// branching is the chance that a node above that depth is a split. The leftmost one always is.
	branching float64
	// categorical is the chance that a split is categorical. Any feature may have splits of both kinds.
	categorical float64
	// categories is one more than the largest category, which every categorical split names.
	categories int
}

func (s shape) draw(random *rand.Rand) *jsonTree {
	t := &jsonTree{CategoricalNodes: []int{}, Starts: []int{}, Sizes: []int{}, Categories: []int{}}
	t.addLeaf(random, math.MaxInt32)
	depths := []int{0}
	for at := 0; at < len(depths); at++ {
		leftmost := at == 0 || depths[at] > depths[at-1]
		if depths[at] == s.depth || (!leftmost && random.Float64() >= s.branching) {
			continue
		}
		t.Left[at] = t.addLeaf(random, at)
		t.Right[at] = t.addLeaf(random, at)
		depths = append(depths, depths[at]+1, depths[at]+1)
		t.Features[at] = random.IntN(features)
		t.DefaultLeft[at] = random.IntN(2)
		t.Conditions[at] = jsonFloat(thresholds[random.IntN(len(thresholds))])
		if random.Float64() < s.categorical {
			t.makeCategorical(random, at, s.categories-1)
		}
	}
	t.Params = map[string]string{"num_nodes": strconv.Itoa(len(depths)), "num_feature": strconv.Itoa(features), "size_leaf_vector": "1"}
	t.BaseWeights, t.LossChanges, t.Hessians = t.Conditions, t.Conditions, t.Conditions // They play no part.
	return t
}

func (t *jsonTree) addLeaf(random *rand.Rand, parent int) int {
	t.Left = append(t.Left, -1)
	t.Right = append(t.Right, -1)
	t.Parents = append(t.Parents, parent)
	t.Features = append(t.Features, 0)
	t.Conditions = append(t.Conditions, jsonFloat(float32(random.NormFloat64())))
	t.DefaultLeft = append(t.DefaultLeft, 0)
	t.Types = append(t.Types, 0)
	return len(t.Left) - 1
}

// makeCategorical gives a split the largest category, and about half of the first hundred.
func (t *jsonTree) makeCategorical(random *rand.Rand, at, largest int) {
	start := len(t.Categories)
	for category := range min(largest, 100) {
		if random.IntN(2) == 0 {
			t.Categories = append(t.Categories, category)
		}
	}
	t.Categories = append(t.Categories, largest)
	t.Types[at] = 1
	t.CategoricalNodes = append(t.CategoricalNodes, at)
	t.Starts = append(t.Starts, start)
	t.Sizes = append(t.Sizes, len(t.Categories)-start)
}

// load returns a booster that has one round for each shape.
func load(t *testing.T, random *rand.Rand, rounds ...shape) *cgo.Booster {
	var trees []*jsonTree
	var treeOutputs []int
	for _, s := range rounds {
		for output := range outputs {
			tree := s.draw(random)
			tree.ID = len(trees)
			trees = append(trees, tree)
			treeOutputs = append(treeOutputs, output)
		}
	}
	model := fmt.Appendf(nil, `{"version": [3, 4, 1], "learner": {
		"attributes": {}, "feature_names": [], "feature_types": [],
		"learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "%d", "num_target": "%d"},
		"objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
		"gradient_booster": {"name": "gbtree", "model": {
			"gbtree_model_param": {"num_parallel_tree": "1", "num_trees": "%d"}, "tree_info": %s, "trees": %s}}}}`,
		features, outputs, len(trees), must(json.Marshal(treeOutputs)), must(json.Marshal(trees)))
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	t.Cleanup(thread.Close)
	booster, _, err := thread.LoadBooster(model)
	if err != nil {
		t.Fatal(err)
	}
	return booster
}
