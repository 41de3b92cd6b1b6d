package files

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"flag"
	"io"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/ipc"
)

var damageRounds = flag.Int("damage", 150, "the number of damaged copies of each kind of file")

// count reads a whole file as a worker would, touching every value.
func count(t *testing.T, path string) (int, error) {
	frame, err := Store{}.Open(t.Context(), []string{path})
	if err != nil {
		return 0, err
	}
	rows, err := read(t, frame[0], sampleColumns, 0, frame[0].Info().Rows())
	return len(rows), err
}

func TestATruncatedFileIsAlwaysAnError(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		data, path := encode(sample(5, 4, 3)), filepath.Join(t.TempDir(), "part.data")
		for n := range data {
			if n%8 != 0 && n < len(data)-10 { // Messages end at multiples of 8.
				continue
			}
			if rows, err := count(t, save(path, data[:n])); !blames(err, path) {
				t.Fatalf("%d of %d bytes gave %d rows, %v", n, len(data), rows, err)
			}
		}
	})
}

// Without checksums a changed value goes unseen, but a changed number of rows must not.
func TestDamageNeverPanicsNorLosesRows(t *testing.T) {
	eachEncoding(t, func(t *testing.T, encode encoding) {
		sound, path := encode(sample(5, 4, 3)), filepath.Join(t.TempDir(), "part.data")
		random, refused := rand.New(rand.NewPCG(5, 5)), 0
		for range *damageRounds {
			data, at := slices.Clone(sound), random.IntN(len(sound))
			switch random.IntN(4) {
			case 0:
				data[at] ^= 1 << random.IntN(8)
			case 1:
				data[at] = byte(random.Uint32())
			case 2:
				data[at]--
			case 3:
				clear(data[at:min(at+1+random.IntN(16), len(data))])
			}
			rows, err := count(t, save(path, data))
			if blames(err, path) {
				refused++
			} else if err != nil || rows != 12 {
				t.Errorf("damage at byte %d of %d gave %d of 12 rows, %v", at, len(data), rows, err)
			}
		}
		if refused < *damageRounds/10 {
			t.Errorf("only %d copies were refused", refused)
		}
	})
}

func TestStreamsJoinedEndToEndAreRefused(t *testing.T) {
	stream := asIPCStream()(sample(3))
	path := save(filepath.Join(t.TempDir(), "part.arrows"), slices.Concat(stream, stream))
	_, err := count(t, path)
	expectError(t, err, path, "more follows the stream's end marker")
}

func TestADamagedHeaderDoesNotHideItsBatch(t *testing.T) {
	sound := asIPCStream()(sample(5, 4))
	last := must(openIPCStream(io.NewSectionReader(bytes.NewReader(sound), 0, int64(len(sound))))).(*ipcDecoder).messages[2]
	for want, damage := range map[string]func(message, batch flatTable){
		"differ in length": func(_, batch flatTable) { batch.MutateInt64Slot(slot(batchLength), 3) },
		"unknown kind":     func(message, _ flatTable) { message.MutateByteSlot(slot(messageKind), 0) },
		"damaged": func(message, _ flatTable) {
			message.MutateByteSlot(slot(messageKind), byte(ipc.MessageDictionaryBatch))
		},
		"match the schema": func(_, batch flatTable) { batch.MutateInt32(batch.Pos, 0) },
	} {
		data := slices.Clone(sound)
		meta := data[int(last.bodyAt)-len(last.meta):]
		_, batch := headerOf(meta)
		damage(root(meta), batch)
		path := save(filepath.Join(t.TempDir(), "part.arrows"), data)
		_, err := count(t, path)
		expectError(t, err, path, want)
	}
}

func TestAFooterMustListEveryBatchOnce(t *testing.T) {
	sound := asIPCFile()(sample(5, 4, 3))
	for _, order := range [][]int{{0, 1}, {1, 2}, {0, 2}, {}, {0, 1, 1}} {
		data := slices.Clone(sound)
		end := len(data) - len("ARROW1") - 4
		footer := root(data[end-int(binary.LittleEndian.Uint32(data[end:])) : end])
		var blocks []byte
		for _, i := range order {
			blocks = append(blocks, footer.vector(footerBatches, blockSize)[i*blockSize:][:blockSize]...)
		}
		footer.shrink(footerBatches, blockSize, blocks)
		path := save(filepath.Join(t.TempDir(), "part.arrow"), data)
		_, err := count(t, path)
		expectError(t, err, path, "its footer l")
	}
}

// A machine with much memory grants an absurd allocation, and a small one ends the process.
func TestAHugeCountInASchemaIsNotAllocated(t *testing.T) {
	stream := asIPCStream()(sample(1))
	_, schema := headerOf(stream[8:])
	schema.MutateUint32(schema.Vector(schema.offset(schemaFields))-4, 1<<22)
	stored := regexp.MustCompile(`/////[\w+/]{100,}=*`)
	parquet := stored.ReplaceAllFunc(asParquet()(sample(1)), func(text []byte) []byte {
		message := must(base64.StdEncoding.DecodeString(string(text)))
		_, schema := headerOf(message[8:])
		field := schema.tables(schemaFields)[1]
		field.MutateUint32(field.Vector(field.offset(fieldChildren))-4, 1<<22)
		return base64.StdEncoding.AppendEncode(nil, message)
	})
	for _, data := range [][]byte{stream, parquet} {
		path := save(filepath.Join(t.TempDir(), "part.data"), data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := count(t, path)
		runtime.ReadMemStats(&after)
		expectError(t, err, path, "damaged")
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<24 {
			t.Errorf("a file of %d bytes took %d of memory", len(data), used)
		}
	}
}
