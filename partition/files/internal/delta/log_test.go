package delta

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

const someUUID = "0a1b2c3d-0000-4000-8000-123456789abc"

func TestEachVersionHasItsFiles(t *testing.T) {
	d := newTable(t, add("a"), add("b%20c"))
	d.commit(1, object{"txn": object{"appId": "x"}}, object{"cdc": object{"path": "_change_data/z"}}, remove("a"), add("d"))
	d.commit(2, add("a"), remove("file://"+d.root+"/b%20c"), object{"commitInfo": []int{1}})
	d.wantFiles("0", "a", "b c")
	d.wantFiles("1", "b c", "d")
	d.wantFiles("", "a", "d")
	if s := d.snapshot("1"); s.Version != "1" || s.Latest != "2" {
		t.Errorf("got version %s of %s", s.Version, s.Latest)
	}
	for _, version := range []string{"3", "-1", "1/2", "99999999999999999999"} {
		d.wantRefusal(version, "no version "+version+"; its log has the versions 0 to 2")
	}
}

func TestOtherFilesInTheLogAreIgnored(t *testing.T) {
	d := newTable(t, add("a"))
	for _, name := range []string{
		logName(1, "crc"), logName(0, "00000000000000000001.compacted.json"), logName(1, "json.tmp"), logName(1, someUUID+".json"),
		"_delta_log/.00000000000000000001.json.crc", "_delta_log/_staged_commits/00000000000000000001.json",
	} {
		d.write(name, lines(add("stray")))
	}
	d.write("_delta_log/_last_checkpoint", lines(object{"version": 7}))
	d.wantFiles("", "a")
}

func TestEachKindOfCheckpoint(t *testing.T) {
	head, files := plainHead(), []object{add("a"), remove("old"), add("b"), add("c")}
	withSidecars := func(d testTable) []object {
		d.write("_delta_log/_sidecars/one 1.parquet", d.parquetOf(files[:2]))
		d.write("elsewhere.parquet", d.parquetOf(files[2:]))
		return append(plainHead(), sidecarAt("one%201.parquet"), sidecarAt("file:"+d.root+"/elsewhere.parquet"))
	}
	for name, write := range map[string]func(d testTable){
		"classic": func(d testTable) { d.write(logName(5, "checkpoint.parquet"), d.parquetOf(slices.Concat(files, head))) },
		"in parts": func(d testTable) {
			d.write(logName(5, "checkpoint.0000000001.0000000002.parquet"), d.parquetOf(files[:3]))
			d.write(logName(5, "checkpoint.0000000002.0000000002.parquet"), d.parquetOf(slices.Concat(head, files[3:])))
			d.write(logName(5, "checkpoint.0000000001.0000000003.parquet"), d.parquetOf(head))
			d.write(logName(6, "checkpoint.0000000002.0000000002.parquet"), d.parquetOf(head))
		},
		"v2 in JSON": func(d testTable) {
			d.write(logName(5, "checkpoint."+someUUID+".json"), lines(slices.Concat(head, files)...))
		},
		"v2 in JSON with sidecars": func(d testTable) {
			d.write(logName(5, "checkpoint."+someUUID+".json"), lines(withSidecars(d)...))
		},
		"v2 in Parquet with sidecars": func(d testTable) {
			d.write(logName(5, "checkpoint."+someUUID+".parquet"), d.parquetOf(withSidecars(d)))
		},
		"v2 under a classic name": func(d testTable) { d.write(logName(5, "checkpoint.parquet"), d.parquetOf(withSidecars(d))) },
	} {
		t.Run(name, func(t *testing.T) {
			d := emptyTable(t)
			write(d)
			d.wantFiles("", "a", "b", "c")
			d.commit(4, add("old"))
			d.commit(6, remove("b"), add("c"), add("d"))
			d.wantFiles("5", "a", "b", "c")
			d.wantFiles("", "a", "c", "d")
			d.wantRefusal("4", "its log has the versions 5 to 6")
		})
	}
}

func TestALargeCheckpointKeepsEachFilesValues(t *testing.T) {
	d := emptyTable(t)
	actions := []object{needs(1), describe([]string{"p", "q", "r"}, nil, column("p", "long"), column("q", "long"), column("r", "long"))}
	for i := range 2000 {
		values := map[string]string{"p": fmt.Sprint(i), "q": fmt.Sprint(-i), "r": "7"}
		actions = append(actions, add(fmt.Sprintf("%04d", i), "partitionValues", values))
	}
	d.write(logName(0, "checkpoint.parquet"), d.parquetOf(actions))
	files := d.snapshot("").Files
	if len(files) != 2000 {
		t.Fatalf("got %d files", len(files))
	}
	for i, file := range files {
		if got, want := fmt.Sprint(file.Constants), fmt.Sprintf("map[p:%d q:%d r:7]", i, -i); got != want {
			t.Fatalf("%s has %s, want %s", file.Path, got, want)
		}
	}
}

func TestAnUnusableCheckpointGivesWayToTheCommits(t *testing.T) {
	for want, write := range map[string]func(d testTable){
		"cannot read this checkpoint": func(d testTable) { d.write(logName(1, "checkpoint.parquet"), nil) },
		"no schema or no protocol":    func(d testTable) { d.write(logName(1, "checkpoint.parquet"), d.parquetOf([]object{add("z")})) },
		"lost.parquet: cannot read this checkpoint of a Delta table: it is missing": func(d testTable) {
			d.write(logName(1, "checkpoint."+someUUID+".json"), lines(append(plainHead(), add("z"), sidecarAt("lost.parquet"))...))
		},
	} {
		d := newTable(t, add("a"))
		d.commit(1, add("b"))
		write(d)
		d.wantFiles("", "a", "b")
		d.dropCommit(0)
		d.wantRefusal("", want)
	}
}

func TestADamagedCheckpointNeverPanics(t *testing.T) {
	d := emptyTable(t)
	whole := d.parquetOf(append(plainHead(), add("a", "partitionValues", map[string]string{"p": "1"}), add("b")))
	random := rand.New(rand.NewPCG(1, 2))
	refused := 0
	for range 300 {
		damaged := slices.Clone(whole)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		d.write(logName(0, "checkpoint.parquet"), damaged)
		if _, err := d.read(""); fault.IsInput(err) {
			refused++
		} else {
			d.must(err)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestABrokenLogIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(d testTable){
		"version 1 is missing":         func(d testTable) { d.dropCommit(1) },
		"version 3 is missing":         func(d testTable) { d.commit(1<<60, add("z")) },
		"its log starts at version 1":  func(d testTable) { d.dropCommit(0) },
		"its log has no commit":        func(d testTable) { d.dropCommit(0); d.dropCommit(1); d.dropCommit(2) },
		"action 2 is damaged":          func(d testTable) { d.write(logName(1, "json"), lines(add("y"), add("z"))[:30]) },
		"it names no file":             func(d testTable) { d.commit(1, remove("")) },
		"it is empty":                  func(d testTable) { d.commit(2) },
		"no schema or no protocol":     func(d testTable) { d.commit(0, needs(1)) },
		"its schema is damaged":        func(d testTable) { d.commit(3, object{"metaData": object{"schemaString": "{"}}) },
		`it is partitioned by "ghost"`: func(d testTable) { d.commit(3, describe([]string{"ghost"}, nil, column("x", "long"))) },
		"/z twice": func(d testTable) {
			d.write(logName(2, "checkpoint.parquet"), d.parquetOf(append(plainHead(), add("z"), add("z"))))
		},
	} {
		d := newTable(t, add("a"))
		d.commit(1, add("b"))
		d.commit(2, add("c"))
		spoil(d)
		d.wantRefusal("", want)
	}
}

func TestWhatWeLackIsRefusedByName(t *testing.T) {
	narrowed := column("x", "integer", "delta.typeChanges", []object{{"fromType": "long", "toType": "integer"}})
	for want, actions := range map[string][]object{
		`"catalogManaged"`:             {needs(3, "deletionVectors", "catalogManaged")},
		`"fromTheFuture"`:              {needs(3, "fromTheFuture")},
		"reader version 4":             {needs(4)},
		`mapping mode "hash"`:          {needs(2), describe(nil, mappedBy("hash"), column("x", "long"))},
		"lacks the physical name":      {needs(2), describe(nil, mappedBy("id"), column("x", "long"))},
		"changed from long to integer": {needs(3, "typeWidening"), describe(nil, nil, narrowed)},
		`the format "orc"`:             {{"metaData": object{"format": object{"provider": "orc"}}}},
	} {
		d := newTable(t, add("a"), needs(3, "vacuumProtocolCheck", "variantType"))
		d.commit(1, actions...)
		d.wantRefusal("", want)
		d.wantFiles("0", "a")
	}
	d := emptyTable(t)
	d.write(logName(0, "checkpoint.parquet"), d.parquetOf(append(plainHead()[1:], needs(3, "v2Checkpoint", "fromTheFuture"))))
	d.wantRefusal("", `"fromTheFuture"`)
}

func TestATimeSelectsTheVersionThatWasLatest(t *testing.T) {
	const day = 86_400_000
	madeAt := func(times ...any) object { return object{"commitInfo": with(object{}, times)} }
	d := newTable(t, madeAt("timestamp", 1*day))
	d.commit(1, madeAt("timestamp", 3*day))
	d.commit(2, madeAt("timestamp", 2*day)) // Its writer's clock was behind.
	d.commit(3, madeAt("timestamp", 9*day, "inCommitTimestamp", 5*day))
	for at, want := range map[string]string{
		"1970-01-02": "0", "1970-01-03T12:00": "0", "1970-01-04": "1", "1970-01-04T00:00:01": "2", "1970-01-06": "3", "2100-01-01": "3",
	} {
		if got := d.snapshot(at).Version; got != want {
			t.Errorf("as of %s: version %s, want %s", at, got, want)
		}
	}
	d.wantRefusal("1970-01-01T23:59", "the versions 0 to 3, and starts at 1970-01-02T00:00:00Z")

	d.write(logName(3, "checkpoint.parquet"), d.parquetOf(plainHead()))
	d.dropCommit(0)
	d.wantRefusal("1970-01-05", "the versions 3 to 3, and starts at 1970-01-06T00:00:00Z")
	d.commit(4, add("a"))
	d.wantRefusal("2100-01-01", "version 4 of this Delta table does not tell when it was made")
}

func TestPathsAreURIs(t *testing.T) {
	for _, c := range []struct{ folder, uri, want string }{
		{"sales", "day=1%253A2/a+b%20c.parquet", "sales/day=1%3A2/a+b c.parquet"},
		{"a%20b", "100%.parquet", "a%20b/100%.parquet"},
		{"sales", "t=10:/a", "sales/t=10:/a"},
		{"sales", "/data/a%20b", "/data/a b"},
		{"sales", "file:/data/a", "/data/a"},
		{"sales", "file:///data/a", "/data/a"},
		{"sales", "file://localhost/data/a", "/data/a"},
		{"sales", "file://other/data/a", "file://other/data/a"},
		{"s3://lake/sales/", "a%3Db", "s3://lake/sales/a=b"},
		{"s3://lake/sales", "/other/a", "s3://lake/other/a"},
		{"s3://lake/sales", "s3://other/a%20b", "s3://other/a b"},
	} {
		if got := resolvePath(c.folder, c.uri); got != c.want {
			t.Errorf("%s in %s is %s, want %s", c.uri, c.folder, got, c.want)
		}
	}
}

func TestALogLeadsNowhereOutsideTheDataRoots(t *testing.T) {
	d, outside := emptyTable(t), emptyTable(t)
	outside.write("side.parquet", d.parquetOf([]object{add("a")}))
	sidecar := sidecarAt(outside.root + "/side.parquet")
	d.write(logName(0, "checkpoint."+someUUID+".json"), lines(append(plainHead(), sidecar)...))
	d.wantFiles("", "a")
	confined := table.Files{Search: storage.Search{Confined: true, Roots: []string{d.root}}}
	_, err := Read(t.Context(), table.Request{Path: d.root, Files: confined})
	d.wantInputError(err, "data roots")
}
