package gpus

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// lists turns "ab c" into a worker that sees the GPUs a and b, and one that sees c. A worker that sees none is "-".
func lists(text string) (visible [][]string) {
	for word := range strings.FieldsSeq(text) {
		visible = append(visible, strings.Split(strings.Trim(word, "-"), ""))
	}
	return visible
}

func TestEachWorkerGetsTheGPUThatItsLauncherMeant(t *testing.T) {
	for _, c := range []struct {
		launcher, visible string
		want              []int
	}{
		{"nothing is narrowed", "abcd abcd abcd", []int{0, 1, 2}},
		{"one list for each node", "ab ab cd cd", []int{0, 1, 0, 1}},
		{"the same, with tasks dealt to the nodes in turn", "ab cd ab cd", []int{0, 0, 1, 1}},
		{"one for each worker, as from Ray, Spark, a pod or --gpus-per-task", "c a d", []int{0, 0, 0}},
		{"two for each worker", "ab cd", []int{0, 0}},
		{"rotated lists, as from dask-cuda", "cdab abcd dabc", []int{0, 0, 0}},
		{"a worker's own first GPU is not given to an earlier one", "abc abc bca", []int{0, 2, 0}},
		{"a worker that has a choice makes room", "ab bc a", []int{1, 1, 0}},
	} {
		got, shortage := Divide(lists(c.visible))
		if shortage != nil || !cmp.Equal(got, c.want) {
			t.Errorf("%s: got %v and %v, want %v", c.launcher, got, shortage, c.want)
		}
	}
}

func TestAShortageNamesOnlyTheWorkersThatCompete(t *testing.T) {
	for visible, want := range map[string]Shortage{
		"a a":         {Workers: []int{0, 1}, GPUs: 1},
		"ab cd ab ba": {Workers: []int{0, 2, 3}, GPUs: 2},
		"a -":         {Workers: []int{1}, GPUs: 0},
	} {
		if _, got := Divide(lists(visible)); !cmp.Equal(got, &want) {
			t.Errorf("%s: got %v, want %v", visible, got, want)
		}
	}
}
