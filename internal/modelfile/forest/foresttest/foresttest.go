// Package foresttest makes models for tests that run without libxgboost.
package foresttest

import (
	"strconv"

	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

// Model returns a file that has just what package forest looks at. Each round has one tree, which holds one of the texts.
func Model(trees ...string) []byte {
	var list []ubjson.Value
	starts := []int{0}
	for id, text := range trees {
		list = append(list, object(members{"id": ubjson.Int(id), "text": ubjson.Text(text)}))
		starts = append(starts, id+1)
	}
	booster := object(members{
		"gbtree_model_param": object(members{"num_trees": ubjson.Text(strconv.Itoa(len(trees)))}),
		"iteration_indptr":   ubjson.Array(starts, ubjson.Int),
		"tree_info":          ubjson.Array(make([]int, len(trees)), ubjson.Int),
		"trees":              {Marker: '[', Items: list},
	})
	root := object(members{"learner": object(members{"attributes": object(nil), "gradient_booster": object(members{"model": booster})})})
	return root.Append(nil)
}

// Trees returns the texts in a model that was made of such files. It has none if the file is nil.
func Trees(file []byte) (texts []string) {
	root, _ := ubjson.Parse(file)
	for _, tree := range root.Get("learner").Get("gradient_booster").Get("model").Get("trees").List() {
		texts = append(texts, string(tree.Get("text").Data))
	}
	return texts
}

type members = map[string]ubjson.Value

func object(all members) ubjson.Value {
	v := ubjson.Value{Marker: '{'}
	for key, member := range all {
		v.Set(key, member)
	}
	return v
}
