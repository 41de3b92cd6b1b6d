package delta

import (
	"encoding/hex"
	"maps"
	"slices"
	"testing"
)

// A vector of the rows 3, 4 and 2^32 + 7, as Python's struct, zlib and base64 encode it.
const (
	vectorSize = 58
	vectorZ85  = "^Bg9^0SSi20000000000iXQKl0rr91000315c8Xg0@@D70rr91iXQKl0rr91000005c8Xg2lj-7"
	vectorHex  = "0000003a" + // the size
		"d1d339640200000000000000000000003a30000001000000000001001000000003000400010000003a3000000100000000000000100000000700" +
		"bfe4a3fd" // the checksum
	vectorUUID = "3l7JV002m:Fb*isr^p7C" // someUUID
)

func inlineVector(changes ...any) object {
	return with(object{"storageType": "i", "pathOrInlineDv": vectorZ85, "sizeInBytes": vectorSize, "cardinality": 3}, changes)
}

// storedVector writes a file that has the vector after another, and returns the file's bytes and the vector's description.
func (d testTable) storedVector() (name string, file []byte, vector object) {
	framed, err := hex.DecodeString(vectorHex)
	d.must(err)
	name = "xy/deletion_vector_" + someUUID + ".bin"
	file = slices.Concat([]byte{1}, make([]byte, 8), framed)
	d.write(name, file)
	return name, file, inlineVector("storageType", "u", "pathOrInlineDv", "xy"+vectorUUID, "offset", 9)
}

func TestDeletionVectorsOfEachStorageType(t *testing.T) {
	d := emptyTable(t)
	name, _, relative := d.storedVector()
	absolute := with(maps.Clone(relative), []any{"storageType", "p", "pathOrInlineDv", "file://" + d.root + "/" + name})
	actions := append(plainHead(),
		add("a", "deletionVector", inlineVector()), add("b", "deletionVector", relative), add("c", "deletionVector", absolute))
	d.commit(0, actions...)
	d.write(logName(1, "checkpoint.parquet"), d.parquetOf(actions))
	for _, version := range []string{"0", "1"} {
		d.wantFiles(version, "a", "b", "c")
		for _, file := range d.snapshot(version).Files {
			rows, err := file.Deletes.Load(t.Context())
			d.must(err)
			if got := rows.ToArray(); !slices.Equal(got, []uint64{3, 4, 1<<32 + 7}) {
				t.Errorf("%s lacks the rows %v", file.Path, got)
			}
		}
	}
}

func TestAFileIsKnownByItsPathAndItsVector(t *testing.T) {
	first, second := inlineVector("storageType", "u", "offset", 1), inlineVector("storageType", "u", "offset", 2)
	d := emptyTable(t)
	d.write(logName(0, "checkpoint.parquet"), d.parquetOf(append(plainHead(), add("a"), add("b", "deletionVector", first))))
	d.commit(1, add("a", "deletionVector", first), remove("a"), remove("b"))
	d.commit(2, remove("a", "deletionVector", first), add("a", "deletionVector", second), remove("b", "deletionVector", first))
	d.commit(3, remove("a", "deletionVector", second))
	d.wantFiles("1", "a", "b")
	d.wantFiles("2", "a")
	d.wantFiles("3")
	if d.snapshot("0").Files[0].Deletes != nil || d.snapshot("1").Files[0].Deletes.ID == d.snapshot("2").Files[0].Deletes.ID {
		t.Error("the versions do not have vectors of their own")
	}
}

func TestADamagedDeletionVectorIsRefused(t *testing.T) {
	d := emptyTable(t)
	name, file, stored := d.storedVector()
	changed := func(changes ...any) object { return with(maps.Clone(stored), changes) }
	refused := func(vector object, want string) {
		t.Helper()
		d.commit(0, append(plainHead(), add("a", "deletionVector", vector))...)
		_, err := d.snapshot("").Files[0].Deletes.Load(t.Context())
		d.wantInputError(err, want)
	}
	refused(changed("cardinality", 4), "it has 3 rows, but the log says 4")
	refused(changed("offset", 1), "does not have the size")
	refused(changed("offset", -1), "shorter than the log says")
	refused(changed("sizeInBytes", 1<<40), "shorter than the log says")
	refused(changed("pathOrInlineDv", vectorUUID), "that file is missing")
	refused(changed("pathOrInlineDv", "short"), `its name "short" is damaged`)
	refused(changed("storageType", "z"), `storage type "z"`)
	refused(inlineVector("pathOrInlineDv", vectorZ85+"~~~~~"), "its text in the log is damaged")
	refused(inlineVector("pathOrInlineDv", "00000"+vectorZ85), "a format that xgbrun lacks")
	for size := range vectorSize {
		refused(inlineVector("sizeInBytes", size), "damaged")
	}
	file[len(file)-5]++
	d.write(name, file)
	refused(stored, "its checksum is wrong")
}
