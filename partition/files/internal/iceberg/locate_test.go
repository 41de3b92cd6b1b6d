package iceberg

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/storage"
)

func TestTheCurrentMetadataFileIsChosen(t *testing.T) {
	expand := strings.NewReplacer("#", ".metadata.json").Replace
	for _, c := range []struct{ names, hint, want, refusal string }{
		{names: "v1# v2# v10# v9# snap-99.avro .v11#.crc", want: "v10#"},
		{names: "v1# v2# v3#", hint: "1", want: "v3#"},
		{names: "v8# v9#", hint: "2", want: "v9#"},
		{names: "v1.gz# v2.gz#", hint: "3", want: "v3.gz#"},
		{names: "v1# v2#.gz", hint: "v1#", want: "v2#.gz"},
		{names: "v1# 5b1c0f3e-77aa-4c11-9d2e-0a1b2c3d4e5f# 12345678-77aa-4c11-9d2e-0a1b2c3d4e5f#", want: "v1#"},
		{names: "00000-a# 00001-b# 00001-c# 00002-d.gz#", want: "00002-d.gz#"},
		{names: "00001-a# 00001-b#", hint: "00001-b", want: "00001-b#"},
		{names: "00001-a# 00001-b#", hint: "00001-a#", want: "00001-a#"},
		{names: "00000-a# 00001-b# 00001-c#", refusal: "both 00001-b# and 00001-c# may be the latest"},
		{names: "00000-a# 00000-b# 00001-c#", refusal: "more than one table"},
		{names: "v1# vfinal#", refusal: "vfinal# has no number"},
		{names: "snap-1.avro", refusal: "name the table's current metadata file, or its catalog"},
	} {
		got, err := chooseMetadataFile(strings.Fields(expand(c.names)), expand(c.hint))
		if c.refusal != "" {
			expectRefusal(t, err, expand(c.refusal))
		}
		expect(t, got, expand(c.want))
	}
}

func TestCompressedMetadataPastAStaleHint(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil))
	x.commit(1)
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(x.metadataText())
	must(t, err)
	must(t, writer.Close())
	x.put("metadata/v2.gz.metadata.json", compressed.Bytes())
	x.put("metadata/version-hint.text", []byte("1\n"))
	x.set(`{"current-snapshot-id": null}`)

	expect(t, fileNames(x.mustRead(table.Request{})), []string{"a"})
	expect(t, fileNames(x.mustRead(table.Request{Path: x.folder + "/metadata/v1.metadata.json"})), nil)
	_, err = x.read(table.Request{Path: x.folder + "/metadata/v7.metadata.json"})
	expectRefusal(t, err, "no such Iceberg metadata file")
}

func TestLocationsBecomePaths(t *testing.T) {
	moved := tableFiles{oldFolder: "s3://b/t/", newFolder: "copy/"}
	for location, want := range map[string]string{
		"file:/a/b%20c": "/a/b%20c", "file:///a/b": "/a/b", "file://localhost/a": "/a", "./a/b:c": "a/b:c",
		"s3a://b/t/data/x": "copy/data/x", "s3n://b/t2/x": "s3://b/t2/x", "gs://b//t/x": "gs://b//t/x",
		"abfss://c@a.dfs.core.windows.net/t": "abfss://c@a.dfs.core.windows.net/t",
	} {
		expect(t, moved.path(location), want)
	}
}

func TestACopyIsReadWhereItLies(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil), x.dataFile("", nil, object{"file_path": "/elsewhere/b"}))
	x.add(0, 2, x.positionDeletes("d", nil, deletion{"a", 3}))
	x.commit(1)
	x.mustRead(table.Request{})
	parent := t.TempDir()
	must(t, os.Rename(x.folder, parent+"/copy"))

	for _, c := range []struct{ from, path, want string }{
		{"", "copy/", "copy/data/a"},
		{"", "copy/metadata/v1.metadata.json", "copy/data/a"},
		{"copy", ".", "data/a"},
		{"copy/metadata", "v1.metadata.json", parent + "/copy/data/a"},
	} {
		t.Chdir(filepath.Join(parent, c.from))
		snapshot, err := Read(t.Context(), table.Request{Path: c.path})
		must(t, err)
		expect(t, []string{snapshot.Files[0].Path, snapshot.Files[1].Path}, []string{c.want, "/elsewhere/b"})
		expect(t, deletedRows(t, snapshot)["a"], []uint64{3})
	}
}

func TestMetadataKeptApartDoesNotMoveTheTable(t *testing.T) {
	x := newTable(t)
	x.add(0, 1, x.dataFile("a", nil))
	x.commit(1)
	apart := &testTable{t: t, folder: t.TempDir()}
	saved := storagePath(apart.put("saved.metadata.json", x.metadataText()))
	x.meta["properties"] = object{"write.metadata.path": apart.folder + "/metadata"}
	apart.put("metadata/v1.metadata.json", x.metadataText())
	for _, path := range []string{saved, apart.folder} {
		expect(t, x.mustRead(table.Request{Path: path}).Files[0].Path, x.folder+"/data/a")
	}
}

func TestTheLogCannotLeadOutOfTheDataRoots(t *testing.T) {
	x, other := newTable(t), newTable(t)
	x.manifests = append(x.manifests, other.add(0, 1, other.dataFile("a", nil)))
	x.commit(1)
	_, err := x.read(table.Request{Files: table.Files{Search: storage.Search{Confined: true, Roots: []string{x.folder}}}})
	expectRefusal(t, err, "outside the agent's data roots")
}
