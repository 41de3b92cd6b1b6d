// Package forest holds a tree model round by round, so that it can grow by a round, be cut at one, and be written
// out, all without libxgboost. The library takes several times a model's size in memory for any of these.
//
// It reads and writes only the UBJSON that the library itself saves, and gives the library's bytes.
package forest

import (
	"maps"
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// Model is a tree model. The zero value has no rounds, and can only be appended to.
//
// A Model is a value that no method changes, so one goroutine may write it out while another appends to it.
// But two results of Append on the same Model share their room, so keep only one.
type Model struct {
	// shell is a model without trees, in UBJSON. It has the features, the objective and the attributes.
	shell  []byte
	rounds []round
	// trees and treeBytes count those of all rounds.
	trees, treeBytes int
	// weights has one for each tree if the model was trained with dropout, and otherwise none.
	weights []float32
}

// round is the trees of one round.
type round struct {
	// trees has them one after the other, as they stand in a file.
	trees []byte
	// outputs has the output that each tree adds to.
	outputs []int
}

// Rounds returns the number of rounds.
func (m Model) Rounds() int { return len(m.rounds) }

// TreeBytes returns the size of all trees in a file.
func (m Model) TreeBytes() int { return m.treeBytes }

// Weights returns the weight of each tree, or nil if they have none.
func (m Model) Weights() []float32 { return m.weights }

// WithWeights returns the model with other weights, one for each tree.
func (m Model) WithWeights(weights []float32) Model {
	m.weights = weights
	return m
}

// Append returns the model followed by the rounds of another, which also gives it all that is not trees.
func (m Model) Append(more Model) Model {
	m.shell = more.shell
	if len(m.weights) > 0 || len(more.weights) > 0 {
		m.weights = append(m.everyWeight(), more.everyWeight()...)
	}
	for _, r := range more.rounds {
		r.trees = renumber(r.trees, m.trees)
		m.add(r)
	}
	return m
}

func (m *Model) add(r round) {
	m.rounds = append(m.rounds, r)
	m.trees += len(r.outputs)
	m.treeBytes += len(r.trees)
}

// everyWeight returns the weight of each tree, which is 1 without dropout.
func (m Model) everyWeight() []float32 {
	return append(m.weights, slices.Repeat([]float32{1}, max(m.trees-len(m.weights), 0))...)
}

// renumber returns a copy of some trees whose ids count from first.
func renumber(trees []byte, first int) []byte {
	var out []byte
	for id, rest := first, trees; len(rest) > 0; id++ {
		tree, size := ubjson.ParseNext(rest)
		tree.Set("id", ubjson.Int(id))
		if out == nil { // It stays for the whole job, so it gets no more room than longer ids need.
			out = make([]byte, 0, len(trees)+3*(len(trees)/size))
		}
		out = tree.Append(out)
		rest = rest[size:]
	}
	return out
}

// Head returns the first rounds, of which there must be enough.
func (m Model) Head(rounds int) Model {
	head := Model{shell: m.shell}
	for _, r := range m.rounds[:rounds] {
		head.add(r)
	}
	head.weights = slices.Clip(m.weights[:min(head.trees, len(m.weights))])
	return head
}

// WithAttributes returns the model with some attributes set. An empty value removes one.
func (m Model) WithAttributes(values map[string]string) Model {
	root, _ := ubjson.Parse(m.shell)
	attributes := root.Get("learner").Get("attributes")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		attributes.Delete(name)
		if values[name] != "" {
			attributes.Set(name, ubjson.Text(values[name]))
		}
	}
	m.shell = root.Append(nil)
	return m
}

// Layout is a model's file in pieces: Before, all of Trees, and After. As a model grows, Trees only gets longer.
type Layout struct {
	Before, After []byte
	Trees         [][]byte
}

// Layout returns the model's file, without copying its trees.
func (m Model) Layout() Layout {
	root, _ := ubjson.Parse(m.shell)
	var layout Layout
	var outputs []int
	starts := []int{0}
	for _, r := range m.rounds {
		layout.Trees = append(layout.Trees, r.trees)
		outputs = append(outputs, r.outputs...)
		starts = append(starts, len(outputs))
	}
	describeTrees(boosterOf(&root), outputs, starts, m.weights)
	file := root.Append(nil)
	list := findTrees(file)
	layout.Before = ubjson.AppendArrayStart(slices.Clone(file[:list.start]), m.trees)
	layout.After = file[list.end:]
	return layout
}

// Bytes returns the model's file, in UBJSON.
func (m Model) Bytes() []byte {
	layout := m.Layout()
	return slices.Concat(slices.Concat([][]byte{layout.Before}, layout.Trees, [][]byte{layout.After})...)
}

// describeTrees sets the members of a booster that count its trees or have an entry for each.
func describeTrees(booster *ubjson.Value, outputs, starts []int, weights []float32) {
	booster.Get("gbtree_model_param").Set("num_trees", ubjson.Text(strconv.Itoa(len(outputs))))
	booster.Set("tree_info", ubjson.Array(outputs, ubjson.Int))
	booster.Set("iteration_indptr", ubjson.Array(starts, ubjson.Int))
	booster.Delete("weight_drop")
	if len(weights) > 0 {
		booster.Set("weight_drop", ubjson.Array(weights, ubjson.Float))
	}
}
