package files

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"maps"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/partition"
)

func gzipped(text string) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	must(writer.Write([]byte(text)))
	check(writer.Close())
	return out.Bytes()
}

func TestTextFilesHaveOneSchemaHoweverTheFirstPassIsDivided(t *testing.T) {
	t.Chdir(t.TempDir())
	save("d/part-2.csv.gz", gzipped("x,code\n1,7\n"))
	save("d/part-10.tsv", []byte("code\tx\nk\t0.5\n"))
	for parts := range 4 {
		surveys := Surveys{}
		for part := range parts {
			maps.Copy(surveys, Store{}.Survey(t.Context(), []string{"d"}, part, parts))
		}
		if parts > 0 && len(surveys) != 2 {
			t.Errorf("%d parts gave %d surveys", parts, len(surveys))
		}
		frame := openAll(t, Store{}.WithText(partition.TextFormat{}, surveys), "d")
		expectRows(t, frame, []string{"x", "code"}, `1 "7"`, `0.5 "k"`)
	}
}

func TestAFileOfAnotherNameIsTextOnlyIfTheUserPicksIt(t *testing.T) {
	t.Chdir(t.TempDir())
	save("d/rows.txt", []byte("1,5;2,5;0\n3,5;4,5;1\n"))
	store := Store{}.WithText(partition.TextFormat{Header: new(false), Decimal: ","}, nil)
	for _, path := range []string{"d/rows.txt", "d/*.txt"} {
		expectRows(t, openAll(t, store, path), []string{"f0", "f1", "f2"}, "1.5 2.5 0", "3.5 4.5 1")
	}
	_, err := store.Open(t.Context(), []string{"d"})
	expectError(t, err, "d/rows.txt", "select the data files with a glob such as *.txt")
}

func TestAnUnreadableTextFileIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	packed := gzipped("a,y\n" + strings.Repeat("1,0\n2,1\n", 999))
	for want, content := range map[string][]byte{
		"truncated":          packed[:len(packed)-9],
		"0 bytes":            nil,
		"line 3 has 1 cells": []byte("a,y\n1,0\n2\n3,1\n"),
	} {
		_, err := Store{}.Open(t.Context(), []string{save("data.csv", content)})
		expectError(t, err, "data.csv", want)
	}
}

func TestATextFileThatChangesUnderTheJobIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	frame := openAll(t, Store{}, save("data.csv", []byte("a,y\n1,0\n")))
	save("data.csv", []byte("a,y\n2,0\n"))
	_, err := read(t, frame[0], []string{"a"}, 0, 1)
	expectError(t, err, "data.csv", "changed while the job ran")
}

func TestSparksEmptyPartsHaveNoRows(t *testing.T) {
	t.Chdir(t.TempDir())
	save("d/part-00000-5f1c-c000.libsvm", nil)
	save("d/part-00001-5f1c-c000.libsvm", []byte("0.0\n"))
	save("d/part-00002-5f1c-c000.libsvm", []byte("1.0 1:1.0E-4 2:3.0\n"))
	expectRows(t, openAll(t, Store{}, "d"), []string{"label"}, "0", "1")
}

func zipped(files ...string) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range files {
		must(must(archive.Create(name)).Write([]byte("a,y\n1,0\n")))
	}
	check(archive.Close())
	return out.Bytes()
}

func TestAZipOfOneFileIsThatFile(t *testing.T) {
	t.Chdir(t.TempDir())
	save("d/sales.zip", zipped("sales.csv", "__MACOSX/._sales.csv"))
	expectRows(t, openAll(t, Store{}, "d"), []string{"a", "y"}, "1 0")
}

func TestARefusalNamesWhatTheFileIs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		name, want string
		content    []byte
	}{
		{"two.zip", "holds 2 files", zipped("a.csv", "b.csv")},
		{"book.xlsx", "a workbook", zipped("[Content_Types].xml", "xl/workbook.xml")},
		{"a.csv.lz4", "compressed as .lz4", []byte("\x04\x22\x4d\x18....")},
		{"a.csv.tar.gz", "a tar archive", gzipped("a.csv" + strings.Repeat("\x00", 252) + "ustar\x00")},
		{"a.parquet.gz", "compressed as a whole", gzipped(string(asParquet()(sample(1))))},
		{"old.arrows", "before version 0.15", asIPCStream()(sample(1))[4:]},
	} {
		_, err := Store{}.Open(t.Context(), []string{save(c.name, c.content)})
		expectError(t, err, c.name, c.want)
	}
}
