package text

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/partition"
)

func TestLIBSVMRowsReadBack(t *testing.T) {
	type pairs = map[int32]float32
	const text = "# a comment\r\n1 qid:7 0:0.5 3:0 # zero is a value\r\n\r\n-2.5 qid:9\r\n# another\r\n0 2:1e3 1:-1 3:nan"
	want := [][]any{{1.0, 7, pairs{0: 0.5, 3: 0}}, {-2.5, 9, pairs{}}, {0.0, nil, pairs{1: -1, 2: 1000}}}
	for _, file := range open(t, defaults, text, gzipped(text)) {
		for start := range int64(len(want)) {
			expectEqual(t, readRows(t, file, start, 3, "label", "qid", layout.SparseColumn), want[start:])
		}
	}
}

func TestLIBSVMFilesAreAsWideAsTheWidest(t *testing.T) {
	frame := open(t, defaults, "1 1:2\n", "0 3:1\n")
	expectEqual(t, activeNames(frame[:1]), []string{"label", "f0", "f1", "f2", "f3"})
}

func TestMalformedLIBSVMIsRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"1 qid:1 1:2\n0 qid:1 2:1\n", "--group qid"},
		{"1 1:2\n0 2:x\n", `line 2 has "2:x"`},
		{"1 1:2\n0 2:1e39\n", `line 2 has "2:1e39"`},
		{"1 1:2\n0 3:1 2:1 3:4\n", "line 2 has the index 3 twice"},
		{"1 1:2\n0 2000000:1\n", "an index below 2000000"},
		{"1,2 1:2\n", "must start with one number"},
	} {
		expectInputError(t, objection(defaults, c.text), c.want)
	}
}

func TestLIBSVMWeightsAreAColumnThatIsOneWhereARowHasNone(t *testing.T) {
	frame := open(t, defaults, "1:0.5\n1:2.5 0:1\n0 1:1\n", "0 1:1\n")
	expectRows(t, readAll(t, frame[0], "label", "weight"), [][]any{{1.0, 0.5}, {1.0, 2.5}, {0.0, 1.0}})
	expectRows(t, readAll(t, frame[1], "weight"), [][]any{{1.0}})
	expectInputError(t, objection(defaults, "1:2 0:1\n1:x 0:1\n"), "LABEL:WEIGHT")
}

func TestLIBSVMIndexesMayCountFromOne(t *testing.T) {
	const text = "1 1:2 3:4\n"
	oneBased := partition.TextFormat{OneBased: true}
	frame := open(t, oneBased, text)
	expectRows(t, readAll(t, frame[0], layout.SparseColumn), [][]any{{map[int32]float32{0: 2, 2: 4}}})
	expectEqual(t, []bool{layout.Of(frame).IndexZero, layout.Of(open(t, defaults, text)).IndexZero}, []bool{true, false})
	expectInputError(t, objection(oneBased, text+"0 0:1\n"), "line 2 has the index 0")
}
