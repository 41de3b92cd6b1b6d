package files

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/partition"
)

// withFooter returns a Parquet file with a changed footer.
func withFooter(data []byte, change func(*metadata.FileMetaData)) []byte {
	footer := must(readFooter(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), parquetMagic))
	meta := must(metadata.NewFileMetaData(footer, nil))
	change(meta)
	changed := bytes.NewBuffer(slices.Clone(data[:len(data)-8-len(footer)]))
	n := must(meta.WriteTo(changed, nil))
	return append(binary.LittleEndian.AppendUint32(changed.Bytes(), uint32(n)), parquetMagic...)
}

// packingCodec is a codec that only encodes.
type packingCodec struct {
	compress.Codec
	pack func(page []byte) []byte
}

func (c packingCodec) Encode(_, src []byte) []byte             { return c.pack(src) }
func (c packingCodec) EncodeLevel(_, src []byte, _ int) []byte { return c.pack(src) }
func (packingCodec) CompressBound(n int64) int64               { return n }

// packedBy writes Parquet whose pages are packed by pack, under the id of a codec.
func packedBy(id compress.Compression, pack func([]byte) []byte, options ...parquet.WriterProperty) encoding {
	const unusedID = 99
	return func(batches []arrow.RecordBatch) []byte {
		compress.RegisterCodec(unusedID, packingCodec{pack: pack})
		return withFooter(asParquet(append(options, parquet.WithCompression(unusedID))...)(batches), func(meta *metadata.FileMetaData) {
			for _, group := range meta.RowGroups {
				for _, chunk := range group.Columns {
					assign(&chunk.MetaData.Codec, id)
				}
			}
		})
	}
}

func packWith(id compress.Compression) func([]byte) []byte {
	return func(page []byte) []byte { return must(compress.GetCodec(id)).Encode(nil, page) }
}

// hadoopFraming packs a page as frames of LZ4 blocks, with the given unpacked sizes.
func hadoopFraming(frameSize, blockSize int) func([]byte) []byte {
	return func(page []byte) (out []byte) {
		for frame := range slices.Chunk(page, frameSize) {
			out = binary.BigEndian.AppendUint32(out, uint32(len(frame)))
			for block := range slices.Chunk(frame, blockSize) {
				packed := packWith(compress.Codecs.Lz4Raw)(block)
				out = append(binary.BigEndian.AppendUint32(out, uint32(len(packed))), packed...)
			}
		}
		return out
	}
}

func expectCells(t *testing.T, p partition.Partition, columns []string, want ...string) {
	t.Helper()
	got, err := read(t, p, columns, 0, p.Info().Rows())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%q: %v (-want +got):\n%s", columns, err, diff)
	}
}

func oneColumn(t arrow.DataType, values string) []arrow.RecordBatch {
	return []arrow.RecordBatch{fromJSON(arrow.NewSchema([]arrow.Field{{Name: "x", Type: t, Nullable: true}}, nil), values)}
}

func TestBothFormsOfLegacyLZ4AreRead(t *testing.T) {
	for name, pack := range map[string]func([]byte) []byte{
		"one frame":              hadoopFraming(1<<20, 1<<20),
		"several frames":         hadoopFraming(100, 100),
		"several blocks a frame": hadoopFraming(200, 60),
		"a plain block":          packWith(compress.Codecs.Lz4Raw),
	} {
		t.Run(name, func(t *testing.T) {
			data := packedBy(compress.Codecs.Lz4, pack)(sample(90, 10))
			expectCells(t, open(t, data), sampleColumns, sampleRows(sampleColumns, 0, 100)...)
		})
	}
}

func TestAVersion2PageOfNullsNeedsNoPackedBytes(t *testing.T) {
	for id := range unpackers {
		encode := packedBy(id, func([]byte) []byte { return nil },
			parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithDictionaryDefault(false))
		expectCells(t, open(t, encode(oneColumn(arrow.PrimitiveTypes.Float32, "[null, null]"))), []string{"x"}, "null", "null")
	}
}

func TestAPageCannotUnpackToMoreThanItsHeaderSays(t *testing.T) {
	zeros := make([]byte, 32<<20)
	for _, id := range []compress.Compression{compress.Codecs.Snappy, compress.Codecs.Zstd} {
		bomb := packWith(id)(zeros)
		data := packedBy(id, func([]byte) []byte { return bomb })(oneColumn(arrow.PrimitiveTypes.Int32, "[1]"))
		expectCheapRefusal(t, data, "x", "could not decompress")
	}
}

func TestAnUnknownLogicalTypeIsReadAsItsPhysicalType(t *testing.T) {
	data := withFooter(asParquet()(oneColumn(arrow.FixedWidthTypes.Date32, "[3, null]")), func(meta *metadata.FileMetaData) {
		meta.FileMetaData.Schema[1].ConvertedType = nil
		meta.FileMetaData.KeyValueMetadata = nil
	})
	// In Thrift, this is the field logicalType with the empty struct 6, DATE. The format has no struct 9.
	date, unknown := []byte("\x01x\x6c\x6c\x00"), []byte("\x01x\x6c\x9c\x00")
	if bytes.Count(data, date) != 1 {
		t.Fatalf("the logical type was not found in %q", data)
	}
	expectCells(t, open(t, bytes.Replace(data, date, unknown, 1)), []string{"x"}, "3", "null")
}

func TestAnEnumIsText(t *testing.T) {
	data := withFooter(asParquet()(oneColumn(arrow.BinaryTypes.String, `["red", null]`)), func(meta *metadata.FileMetaData) {
		element := meta.FileMetaData.Schema[1]
		element.LogicalType.STRING = nil
		allocate(&element.LogicalType.ENUM)
		assign(element.ConvertedType, schema.ConvertedTypes.Enum)
		meta.FileMetaData.KeyValueMetadata = nil
	})
	expectCells(t, open(t, data), []string{"x"}, `"red"`, "null")
}

func TestAMapWithOptionalKeysDoesNotSpoilItsFile(t *testing.T) {
	columns := arrow.NewSchema([]arrow.Field{
		{Name: "m", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32)},
		{Name: "x", Type: arrow.PrimitiveTypes.Int32},
	}, nil)
	data := withFooter(asParquet()([]arrow.RecordBatch{fromJSON(columns, "[[]]", "[7]")}), func(meta *metadata.FileMetaData) {
		assign(meta.FileMetaData.Schema[3].RepetitionType, parquet.Repetitions.Optional)
	})
	expectCells(t, open(t, data), []string{"x"}, "7")
}

func TestDurationsKeepTheirUnitAtAnyDepth(t *testing.T) {
	types := func(leaf arrow.DataType) *arrow.Schema {
		return arrow.NewSchema([]arrow.Field{
			{Name: "plain", Type: leaf, Nullable: true},
			{Name: "list", Type: arrow.ListOf(leaf), Nullable: true},
			{Name: "struct", Type: arrow.StructOf(arrow.Field{Name: "a", Type: leaf, Nullable: true}), Nullable: true},
		}, nil)
	}
	// Arrow's Go writer has no durations, so this is written as the others write them: as integers, with a stored schema.
	var data, stored bytes.Buffer
	integers := fromJSON(types(arrow.PrimitiveTypes.Int64), "[-5, null]", "[[1, null], null]", `[null, {"a": 2}]`)
	writer := must(pqarrow.NewFileWriter(integers.Schema(), &data, nil, pqarrow.DefaultWriterProps()))
	writeAll(ipc.NewWriter(&stored, ipc.WithSchema(types(arrow.FixedWidthTypes.Duration_ms))), nil)
	check(writer.AppendKeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(stored.Bytes())))
	writeAll(writer, []arrow.RecordBatch{integers})
	expectCells(t, open(t, data.Bytes()), []string{"plain", "list", "struct"}, `"-5ms" ["1ms",null] null`, `null null {"a":"2ms"}`)
}

// int96File writes each list of times as a row group of the column x.
func int96File(groups ...[]time.Time) []byte {
	column := schema.NewInt96Node("x", parquet.Repetitions.Required, -1)
	var out bytes.Buffer
	root := must(schema.NewGroupNode("schema", parquet.Repetitions.Required, schema.FieldList{column}, -1))
	writer := parquetfile.NewParquetWriter(&out, root)
	for _, times := range groups {
		values := make([]parquet.Int96, len(times))
		for i, at := range times {
			midnight := at.Truncate(24 * time.Hour)
			binary.LittleEndian.PutUint64(values[i][:8], uint64(at.Sub(midnight)))
			binary.LittleEndian.PutUint32(values[i][8:], uint32(midnight.Unix()/86400+2440588))
		}
		group := must(writer.AppendRowGroupChecked())
		must(must(group.NextColumn()).(*parquetfile.Int96ColumnChunkWriter).WriteBatch(values, nil, nil))
		check(group.Close())
	}
	check(writer.Close())
	return out.Bytes()
}

func TestInt96TimesAreReadInAnyYearAndKeepTheirNanoseconds(t *testing.T) {
	fine := []time.Time{time.Date(2020, 2, 3, 4, 5, 6, 123456789, time.UTC), time.Date(1969, 12, 31, 23, 59, 59, 999999999, time.UTC)}
	far := []time.Time{time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC), time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)}
	for name, c := range map[string]struct {
		groups [][]time.Time
		unit   arrow.TimeUnit
	}{
		"nanoseconds":     {[][]time.Time{fine}, arrow.Nanosecond},
		"far years":       {[][]time.Time{far}, arrow.Microsecond},
		"far years later": {[][]time.Time{fine, far, fine}, arrow.Nanosecond},
	} {
		p := open(t, int96File(c.groups...))
		if got := p.Info().Schema.Field(0).Type.(*arrow.TimestampType).Unit; got != c.unit {
			t.Errorf("%s: the unit is %v", name, got)
		}
		var got []time.Time
		for batch, err := range p.Read(t.Context(), []string{"x"}, 0, p.Info().Rows()) {
			check(err)
			times := batch.Column(0).(*array.Timestamp)
			for _, value := range times.Values() {
				got = append(got, value.ToTime(times.DataType().(*arrow.TimestampType).Unit))
			}
		}
		if diff := cmp.Diff(slices.Concat(c.groups...), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// testdata/README.md has the query that wrote the file.
func TestAFileFromSparkWithLZ4AndVersion2Pages(t *testing.T) {
	p := must(Store{}.Open(t.Context(), []string{filepath.Join("testdata", "spark-lz4-v2.parquet")}))[0]
	expectCells(t, p, []string{"id", "amount", "nothing"}, `0 "0" null`, `1 "1.25" null`, `2 "2.5" null`)
	expectCells(t, p, []string{"ends"}, `"9999-12-31T23:59:59.999999Z"`, `"0001-01-01T00:00:00Z"`, "null")
	expectCells(t, p, []string{"dates"}, slices.Repeat([]string{`["9999-12-31T00:00:00Z",null]`}, 3)...)
}

func TestPandasMetadataIsFoundWithoutAnArrowSchema(t *testing.T) {
	const about = `{"index_columns": ["id"]}`
	for _, storesSchema := range []bool{false, true} {
		p := open(t, withFooter(asParquet()(sample(1)), func(meta *metadata.FileMetaData) {
			var pairs metadata.KeyValueMetadata
			if storesSchema {
				pairs = meta.KeyValueMetadata()
			}
			check(pairs.Append("pandas", about))
			meta.FileMetaData.KeyValueMetadata = pairs
		}))
		if got, _ := p.Info().Schema.Metadata().GetValue("pandas"); got != about {
			t.Errorf("with a stored schema (%t), the metadata is %q", storesSchema, got)
		}
	}
}

func TestLongTextIsDecodedInSmallerBatches(t *testing.T) {
	const rows = 600
	cell := strings.Repeat("x", 100<<10)
	whole := textColumn(arrow.BinaryTypes.String, slices.Repeat([]string{cell}, rows))
	data := asParquet(parquet.WithStats(false))([]arrow.RecordBatch{whole})
	var seen int64
	for batch, err := range open(t, data).Read(t.Context(), []string{"text"}, 0, rows) {
		check(err)
		seen += batch.NumRows()
		if size := int(batch.NumRows()) * len(cell); size > batchBytes {
			t.Errorf("a batch has %d bytes of text", size)
		}
	}
	if seen != rows {
		t.Errorf("%d rows were read", seen)
	}
}
