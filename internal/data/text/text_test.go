package text

import (
	"testing"

	"github.com/xgbrun/xgbrun/partition"
)

func TestTextFilesAreKnownByTheirNames(t *testing.T) {
	for name, want := range map[string]bool{
		"a.csv": true, "A.TSV": true, "a.svm.gz": true, "a.libsvm": true, "a.txt": false, "a.gz": false, "csv": false, "a.parquet": false,
		"a.csv.zst": true, "a.tsv.XZ": true, "a.csv.bz2": true, "a.csv.zip": true, "a.tar.xz": false,
	} {
		if got := Named(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAFormatThatMakesNoSenseIsRefused(t *testing.T) {
	for _, c := range []struct {
		format partition.TextFormat
		want   string
	}{
		{partition.TextFormat{Delimiter: "::"}, "--delimiter must be one ASCII character"},
		{partition.TextFormat{Delimiter: `"`}, "--delimiter must be one ASCII character"},
		{partition.TextFormat{Decimal: ";"}, `--decimal must be "." or ","`},
		{partition.TextFormat{Thousands: "."}, "--thousands must be one character"},
		{partition.TextFormat{Thousands: "0"}, "--thousands must be one character"},
		{partition.TextFormat{Encoding: "klingon"}, `unknown encoding "klingon"`},
		{partition.TextFormat{SkipRows: -1}, "--skip-rows must not be negative"},
	} {
		expectInputError(t, Check(c.format), c.want)
	}
	if err := Check(partition.TextFormat{Delimiter: "tab", Decimal: ",", Thousands: ".", Encoding: "utf-16", SkipRows: 2}); err != nil {
		t.Error(err)
	}
}
