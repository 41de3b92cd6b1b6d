package structure_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/modelfile/structure"
	"github.com/xgbrun/xgbrun/internal/modelfile/ubjson"
)

func expectRefusal(t *testing.T, model []byte, want string) {
	t.Helper()
	if err := structure.Check(model); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestModelsOfEveryVersionPass(t *testing.T) {
	thread := newThread(t)
	for _, name := range soundModels() {
		if err := structure.Check(fixture(name)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, format := range []cgo.Format{cgo.JSON, cgo.UBJSON} {
			if err := structure.Check(convert(thread, fixture(name), format)); err != nil {
				t.Errorf("%s, saved again as %s: %v", name, format, err)
			}
		}
	}
}

func TestHarmlessChangesPass(t *testing.T) {
	model := fixture("3.4.2-categories.json")
	var indented bytes.Buffer
	if err := json.Indent(&indented, model, "", "\t"); err != nil {
		t.Fatal(err)
	}
	for name, changed := range map[string][]byte{
		"indentation":       append(indented.Bytes(), "\r\n"...),
		"NaN and Infinity":  bytes.Replace(model, []byte("1E-45,1E-45,1E-45"), []byte("NaN,Infinity,-Infinity"), 1),
		"an unknown member": bytes.Replace(model, []byte(`"id":0`), []byte(`"new":[{"id":null}],"id":0`), 1),
		"odd attributes":    bytes.Replace(model, []byte(`"attributes":{}`), []byte(`"attributes":{"trees":"}\"]\\"}`), 1),
		"a deep tree":       chain(5000),
	} {
		if err := structure.Check(changed); err != nil || bytes.Equal(changed, model) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// damages has, for some fixtures, a text to replace once, its replacement, and a part of the refusal.
var damages = map[string][][3]string{
	"3.4.2-categories.json": {
		{`"left_children":[1,`, `"left_children":[100000000,`, "in tree 0, node 0 has the child 100000000, but the number of nodes is 7"},
		{`"left_children":[1,`, `"left_children":[-2,`, "node 0 has the child -2"},
		{`"left_children":[1,`, `"left_children":[4294967297,`, "left_children has the value 4294967297, which is out of range"},
		{`"left_children":[1,`, `"left_children":[1.0,`, "left_children has a value that is not an integer"},
		{`"left_children":[1,`, `"left_children":[`, "left_children has the length 6, but the number of nodes is 7"},
		{`"left_children":[1,3`, `"left_children":[1,0`, "node 1 has the child 0, whose parent is another"},
		{`"left_children":[1,3`, `"left_children":[1,-1`, "the root leads to 5 of 7 nodes"},
		{`"left_children"`, `"left_children":[9],"left_children"`, "left_children appears twice"},
		{`"left_children"`, `"left"`, "left_children is missing"},
		{`"right_children":[2,`, `"right_children":[1,`, "the right one must follow the left"},
		{`"right_children":[2,`, `"right_children":[-1,`, "node 0 has the child -1"},
		{`"parents":[2147483647,0`, `"parents":[2147483647,99`, "whose parent is another"},
		{`"parents":[2147483647,`, `"parents":[0,`, "the root has the parent 0"},
		{`"split_indices":[1,`, `"split_indices":[3,`, "tree 0 splits on feature 3, but the number of features is 3"},
		{`"split_indices":[1,`, `"split_indices":[-1,`, "node 0 splits on feature -1"},
		{`"sum_hessian":[2E2,`, `"sum_hessian":[`, "sum_hessian has the length 6"},
		{`"num_nodes":"7"`, `"num_nodes":"2000000000"`, "the number of nodes is 2000000000"},
		{`"num_nodes":"7"`, `"num_nodes":"-7"`, `num_nodes is "-7", which is not a valid count`},
		{`"num_nodes":"7"`, `"num_nodes":7`, "num_nodes is not a string"},
		{`"size_leaf_vector":"1"`, `"size_leaf_vector":"2"`, "leaf_weights does not hold whole leaves"},
		{`"id":1`, `"id":0`, "in tree 1, id is 0"},
		{`"num_trees":"2"`, `"num_trees":"3"`, "num_trees is 3, but the number of trees is 2"},
		{`"num_parallel_tree":"1"`, `"num_parallel_tree":"1000000"`, "num_parallel_tree is 1000000"},
		{`"tree_info":[0,0]`, `"tree_info":[0]`, "tree_info has the length 1"},
		{`"tree_info":[0,0]`, `"tree_info":[0,1]`, "gives tree 1 to output 1"},
		{`"tree_info":[0,0]`, `"tree_info":[0,0],"weight_drop":[1.0]`, "weight_drop has the length 1"},
		{`"iteration_indptr":[0,1,2]`, `"iteration_indptr":[]`, "iteration_indptr does not rise"},
		{`"iteration_indptr":[0,1,2]`, `"iteration_indptr":[-9,1,2]`, "iteration_indptr does not rise"},
		{`"iteration_indptr":[0,1,2]`, `"iteration_indptr":[0,9,2]`, "iteration_indptr does not rise"},
		{`"name":"gbtree"`, `"name":"dart"`, "not where the booster dart has them"},
		{`"name":"gbtree"`, `"name":"gblinear"`, "weights is missing"},
		{`"num_class":"0"`, `"num_class":"2000000000"`, "only 1 of those outputs have trees"},
		{`"num_target":"1"`, `"num_target":"0"`, "num_target is 0"},
		{`"num_feature":"3","num_target"`, `"num_feature":"2000000000","num_target"`, "num_feature is 2000000000"},
		{`["a","city","shop"]`, `["a","city"]`, "feature_names has the length 2"},
		{`["float","c","c"]`, `["float"]`, "feature_types has the length 1"},
		{`"[2.1076314E0]"`, `"[1,2]"`, "base_score has the length 2"},
		{`"[2.1076314E0]"`, `""`, "base_score is not a number"},
		{`"[2.1076314E0]"`, `"[[[[1]]]]"`, "base_score is not a number"},
		{`"attributes":{}`, `"attributes":{},"x":` + strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6), "not an XGBoost model"},

		{`"split_type":[1,1,1,0`, `"split_type":[1,1,1`, "split_type has the length 6"},
		{`"split_type":[1,1,1,0`, `"split_type":[1,1,1,1`, "node 3 is categorical, but is not the next in categories_nodes"},
		{`"split_type":[1,1,1,0`, `"split_type":[1,1,0,0`, "do not all list its 2 categorical nodes"},
		{`"categories_segments":[0,2,4]`, `"categories_segments":[0,2,400]`, "the categories of node 2"},
		{`"categories_sizes":[2,2,2]`, `"categories_sizes":[2,2,200]`, "categories_sizes adds up to 204"},
		{`"categories":[0,`, `"categories":[-1,`, "the category -1 is out of range"},
		{`"categories":[0,`, `"categories":[2000000000,`, "the category 2000000000 is out of range"},
		{`"categories":[0,`, `"categories":[4,`, "category 4 of feature 1, which has 4 categories"},
		{`{"offsets":[],"values":[]},`, ``, "enc has the length 2"},
		{`[0,4,8,12,16]`, `[0,4,8,12,17]`, "the categories of feature 1 cannot be read"},
		{`[0,4,8,12,16]`, `[0,8,4,12,16]`, "the categories of feature 1 cannot be read"},
		{`"type":15,`, ``, "the categories of feature 2 cannot be read"},
		{`[0,0,4,7]`, `[0,0,5,7]`, "feature_segments does not count"},
		{`"sorted_idx":[0,`, `"sorted_idx":[`, "sorted_idx has the length 6"},
		{`"sorted_idx":[0,`, `"sorted_idx":[4,`, "sorted_idx has 4 for feature 1"},
	},
	"3.2.0-vector.json": {
		{`[2,4,6,0,1,2,3]`, `[2,4,6,0,1,2,4]`, "node 6 is leaf 4, but leaf_weights holds 4 leaves"},
		{`"base_weights":[`, `"base_weights":[1.0,`, "base_weights has the length 15"},
		{`"size_leaf_vector":"2"`, `"size_leaf_vector":"3"`, "whole leaves of 3 values"},
		{`"split_type"`, `"type"`, "split_type is missing"},
		{`"sum_hessian"`, `"sum"`, "sum_hessian is missing"},
	},
	"1.3.3-pruned.json": {
		{`"num_deleted":"2"`, `"num_deleted":"1"`, "the root leads to 15 of 17 nodes, and num_deleted is 1"},
		{`"parents":[2147483647,0,0,1`, `"parents":[2147483647,0,0,99999`, "node 3 is neither part of the tree nor a deleted leaf"},
		{`"num_trees":"2"`, `"num_trees":"2","num_parallel_tree":"0"`, "num_parallel_tree is 0"},
	},
	"2.1.4-linear3.json": {
		{`"weights":[`, `"weights":[1.0,`, "weights has 13 values, but 3 features and 3 outputs need 12"},
		{`"boosted_rounds":2`, `"boosted_rounds":-2`, "boosted_rounds is -2"},
	},
	"2.1.4-quant.json": {
		{`"[1E-1,9E-1]"`, `"[0.1,0.5,0.9]"`, "alpha has the length 3, but the number of outputs is 2"},
		{`"[1E-1,9E-1]"`, `" "`, "quantile_alpha is not a number"},
	},
	"3.0.5-rank.json": {
		{`"name":"rank:ndcg"`, `"name":"rank:ndcg","ti+":[1.0,1.0],"tj-":[1.0]`, "ti+ and tj- differ in length"},
	},
	"3.4.2-zero.json": {
		{`"iteration_indptr":[0]`, `"iteration_indptr":[0,0]`, "iteration_indptr does not rise"},
		{`"num_class":"0"`, `"num_class":"2000000000"`, "it has no rounds, but claims 2000000000 outputs"},
		{`"num_parallel_tree":"1"`, `"num_parallel_tree":"2000000000"`, "2000000000 parallel trees"},
	},
}

func TestEachKindOfDamageIsNamed(t *testing.T) {
	for name, changes := range damages {
		for _, change := range changes {
			expectRefusal(t, bytes.Replace(fixture(name), []byte(change[0]), []byte(change[1]), 1), change[2])
		}
	}
	expectRefusal(t, chain(5001), "more than 5000 levels")
}

func TestDamageIsFoundInUBJSON(t *testing.T) {
	for want, damage := range map[string]func(model, tree *ubjson.Value){
		"node 0 has the child 16777217": func(_, tree *ubjson.Value) { tree.Get("left_children").Data[0] = 1 },
		"splits on feature 65536":       func(_, tree *ubjson.Value) { copy(tree.Get("split_indices").Data, "\x00\x01\x00\x00") },
		"is not an integer":             func(_, tree *ubjson.Value) { tree.Get("parents").Type = 'd' },
		"default_left has the length 0": func(_, tree *ubjson.Value) { tree.Get("default_left").Data = nil },
		"trees has numbers":             func(model, _ *ubjson.Value) { *model.Get("trees") = ubjson.Value{Marker: '[', Type: 'U'} },
	} {
		root, _ := ubjson.Parse(fixture("1.7.6-cat.ubj"))
		model := root.Get("learner").Get("gradient_booster").Get("model")
		damage(model, &model.Get("trees").Items[0])
		expectRefusal(t, root.Append(nil), want)
	}
}

func TestSmallSplitsCannotClaimGigabytesOfBits(t *testing.T) {
	const splits = 1000
	var nodes, starts []string
	for i := range splits {
		nodes, starts = append(nodes, strconv.Itoa(2*i)), append(starts, strconv.Itoa(i))
	}
	repeat := func(value string) string { return strings.Join(slices.Repeat([]string{value}, splits), ",") }
	members := fmt.Sprintf(`"split_type": [%s,0], "categories_nodes": [%s], "categories_segments": [%s], "categories_sizes": [%s],
		"categories": [%s], "id"`, repeat("1,0"), strings.Join(nodes, ","), strings.Join(starts, ","), repeat("1"), repeat("16000000"))
	expectRefusal(t, bytes.Replace(chain(splits), []byte(`"id"`), []byte(members), 1), "would take 1907 MiB")
}

func TestOtherFilesAreNamed(t *testing.T) {
	model := string(fixture("3.4.2-zero.json"))
	for file, want := range map[string]string{
		string(fixture("refused/1.0.2-binary.model")): "old binary format",
		string(fixture("refused/2.1.4-binary.model")): "convert it with XGBoost 3.0 or older",
		string(fixture("refused/2.1.4-vector.json")):  "vector leaves from before XGBoost 3.2",
		string(fixture("refused/1.0.2-pruned.json")):  "pruned trees from XGBoost 1.0",
		string(fixture("refused/1.7.6-zero.json")):    "has no trees",

		`{"Config": {}, "Model": ` + model + `}`: "memory snapshot",
		"tree\nversion=v4\nnum_class=1\n":        "LightGBM",
		"version https://git-lfs.github.com/":    "Git LFS pointer",
		"\xef\xbb\xbf" + model:                   "byte order mark",
		model[:len(model)-1]:                     "cut short",
		"x,y\n1,2\n":                             "not an XGBoost model",
		`{"other": "JSON"}`:                      "not an XGBoost model",
		"":                                       "not an XGBoost model",
	} {
		expectRefusal(t, []byte(file), want)
	}
}

// manyTrees returns a model in UBJSON that repeats the tree of chain(splits).
func manyTrees(thread *cgo.Thread, trees, splits int) []byte {
	root, _ := ubjson.Parse(convert(thread, chain(splits), cgo.UBJSON))
	model := root.Get("learner").Get("gradient_booster").Get("model")
	integer := func(n int) ubjson.Value {
		return ubjson.Value{Marker: 'l', Data: []byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}}
	}
	list, starts := model.Get("trees"), model.Get("iteration_indptr")
	for id := 1; id < trees; id++ {
		tree := list.Items[0]
		tree.Items = slices.Clone(tree.Items)
		*tree.Get("id") = integer(id)
		list.Items = append(list.Items, tree)
		starts.Items = append(starts.Items, integer(id+1))
	}
	model.Get("tree_info").Items = slices.Repeat([]ubjson.Value{integer(0)}, trees)
	model.Get("gbtree_model_param").Get("num_trees").Data = []byte(strconv.Itoa(trees))
	return root.Append(nil)
}

func TestTheCheckHoldsOnlyOneTree(t *testing.T) {
	thread := newThread(t)
	large := manyTrees(thread, 500, 250)
	for _, model := range [][]byte{large, convert(thread, large, cgo.JSON)} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := structure.Check(model)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > uint64(len(model)/20) {
			t.Errorf("a model of %d bytes took %d of memory: %v", len(model), used, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	thread := newThread(b)
	large := manyTrees(thread, 2000, 250)
	for name, model := range map[string][]byte{"UBJSON": large, "JSON": convert(thread, large, cgo.JSON)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(model)))
			b.ReportAllocs()
			for b.Loop() {
				if err := structure.Check(model); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// FuzzCheck looks for panics, and for models that pass although a part of them is missing.
func FuzzCheck(f *testing.F) {
	for _, name := range soundModels() {
		f.Add(fixture(name))
	}
	f.Fuzz(func(t *testing.T, model []byte) {
		if structure.Check(model) == nil && structure.Check(model[:bytes.IndexByte(model, '}')]) == nil {
			t.Error("the model also passes when it is cut short")
		}
	})
}
