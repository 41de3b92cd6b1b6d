package structure_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

// soundModels returns the names of the fixtures that must pass.
func soundModels() (names []string) {
	for _, path := range must(filepath.Glob("testdata/*-*.*")) {
		names = append(names, filepath.Base(path))
	}
	return names
}

func newThread(t testing.TB) *cgo.Thread {
	thread := must(cgo.NewThread(cgo.ThreadOptions{Threads: 1}))
	t.Cleanup(thread.Close)
	return thread
}

// convert returns a model as the library writes it.
func convert(thread *cgo.Thread, model []byte, format cgo.Format) []byte {
	booster, _, err := thread.LoadBooster(model)
	defer must(booster, err).Close()
	return must(booster.Save(format))
}

// chain returns a model of one tree, in which each split has a leaf on its left.
func chain(splits int) []byte {
	nodes := 2*splits + 1
	list := func(value func(node int) any) string {
		var values []string
		for node := range nodes {
			values = append(values, fmt.Sprint(value(node)))
		}
		return "[" + strings.Join(values, ",") + "]"
	}
	child := func(side int) string {
		return list(func(node int) any {
			if node%2 == 1 || node == nodes-1 {
				return -1
			}
			return node + side
		})
	}
	parents := list(func(node int) any {
		if node == 0 {
			return math.MaxInt32
		}
		return (node - 1) / 2 * 2
	})
	zeros, ones := list(func(int) any { return 0 }), list(func(int) any { return "1.0" })
	return fmt.Appendf(nil, `{"learner": {"attributes": {}, "objective": {"name": "reg:squarederror"},
		"learner_model_param": {"base_score": "0.5", "num_class": "0", "num_feature": "3"},
		"gradient_booster": {"name": "gbtree", "model": {"gbtree_model_param": {"num_trees": "1"}, "tree_info": [0], "trees": [{
			"id": 0, "tree_param": {"num_feature": "3", "num_nodes": "%d", "size_leaf_vector": "1"},
			"left_children": %s, "right_children": %s, "parents": %s, "split_indices": %[5]s, "default_left": %[5]s,
			"split_conditions": %[6]s, "base_weights": %[6]s, "loss_changes": %[6]s, "sum_hessian": %[6]s}]}}}}`,
		nodes, child(1), child(2), parents, zeros, ones)
}
