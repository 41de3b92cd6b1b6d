package files

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// batchValues bounds a decoded batch, so that it stays near the CPU's cache.
const batchValues = 1 << 20

type parquetDecoder struct {
	source *io.SectionReader
	file   *parquetfile.Reader
	about  partition.Info
}

func openParquet(source *io.SectionReader) (decoder, error) {
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true // Otherwise a whole column chunk is held at once.
	f, err := parquetfile.NewParquetReader(source, parquetfile.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	if stored := f.MetaData().KeyValueMetadata().FindValue("ARROW:schema"); stored != nil {
		if err := vetStoredSchema(*stored); err != nil {
			return nil, err
		}
	}
	d := &parquetDecoder{source: source, file: f}
	if d.about.Schema, err = pqarrow.FromParquet(f.MetaData().Schema, nil, f.MetaData().KeyValueMetadata()); err != nil {
		return nil, err
	}
	for i := range f.NumRowGroups() {
		rows := f.MetaData().RowGroups[i].NumRows
		if rows < 0 {
			return nil, fmt.Errorf("row group %d has %d rows", i+1, rows)
		}
		d.about.Blocks = append(d.about.Blocks, rows)
	}
	if d.about.Rows() != f.NumRows() {
		return nil, fmt.Errorf("its row groups have %d rows, but its footer says %d", d.about.Rows(), f.NumRows())
	}
	footer, err := readFooter(source, len("PAR1"))
	d.about.Digest = digest(source.Size(), footer)
	return d, err
}

// readFooter reads the end of a Parquet or IPC file: a footer, its length and some magic bytes.
func readFooter(source *io.SectionReader, magic int) ([]byte, error) {
	end := source.Size() - int64(magic) - 4
	length, err := readAt(source, end, 4)
	if err != nil {
		return nil, err
	}
	n := int64(binary.LittleEndian.Uint32(length))
	return readAt(source, end-n, n)
}

// readAt checks the range before it allocates, because a damaged length can be huge.
func readAt(source *io.SectionReader, offset, n int64) ([]byte, error) {
	if offset < 0 || n < 0 || n > source.Size()-offset {
		return nil, io.ErrUnexpectedEOF
	}
	data := make([]byte, n)
	_, err := io.ReadFull(io.NewSectionReader(source, offset, n), data)
	return data, err
}

func digest(size int64, metadata []byte) string {
	sum := sha256.Sum256(metadata)
	return fmt.Sprintf("%d:%s", size, hex.EncodeToString(sum[:8]))
}

func (d *parquetDecoder) info() partition.Info { return d.about }

func (d *parquetDecoder) decode(ctx context.Context, columns []int, ranges partition.Share, yield func(partition.Range, arrow.RecordBatch) error) error {
	reader, err := pqarrow.NewFileReader(d.file, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	for _, r := range ranges {
		if err := d.decodeGroup(ctx, reader, columns, r, yield); err != nil {
			return err
		}
	}
	return nil
}

func (d *parquetDecoder) decodeGroup(ctx context.Context, reader *pqarrow.FileReader, columns []int, r partition.Range, yield func(partition.Range, arrow.RecordBatch) error) error {
	readers, fields := make([]*pqarrow.ColumnReader, len(columns)), make([]arrow.Field, len(columns))
	blame := func(i int, err error) error {
		name := d.about.Schema.Field(columns[i]).Name
		return fault.File("", name, "column %q of row group %d is damaged or uses an unsupported feature: %v", name, r.Partition+1, err)
	}
	var chunks []span
	values := 0
	for i, column := range columns {
		for _, leaf := range leavesOf(reader.Manifest.Fields[column], nil) {
			chunk, err := d.chunk(r.Partition, leaf)
			if err != nil {
				return blame(i, err)
			}
			chunks, values = append(chunks, chunk), values+int(min(chunk.values/max(d.about.Blocks[r.Partition], 1), batchValues))
		}
	}
	if err := expect(d.source, chunks); err != nil {
		return err
	}
	for i, column := range columns {
		leaves := leavesOf(reader.Manifest.Fields[column], nil)
		for _, leaf := range leaves {
			if err := d.verifyChecksums(r.Partition, leaf); err != nil {
				return blame(i, err)
			}
		}
		all, schema, err := reader.GetFieldReaders(ctx, leaves, []int{r.Partition})
		if err != nil {
			return blame(i, err)
		}
		defer all[0].Release()
		readers[i], fields[i] = all[0], schema.Field(0)
	}

	schema, step := arrow.NewSchema(fields, nil), int64(min(max(batchValues/max(values, 1), 1<<10), 1<<16))
	for row := int64(0); row < r.End; row += step {
		n := min(step, r.End-row)
		arrays := make([]arrow.Array, len(columns))
		for i := range columns {
			var err error
			if arrays[i], err = nextArray(readers[i], n); err != nil {
				return blame(i, err)
			}
		}
		batch := array.NewRecordBatch(schema, arrays, n)
		for _, a := range arrays {
			a.Release()
		}
		var err error
		if part := (partition.Range{Start: max(r.Start-row, 0), End: n}); part.Rows() > 0 {
			err = yield(part, batch)
		}
		batch.Release()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// chunk locates one column of a row group.
func (d *parquetDecoder) chunk(rowGroup, leaf int) (span, error) {
	chunk, err := d.file.MetaData().RowGroup(rowGroup).ColumnChunk(leaf)
	if err != nil {
		return span{}, err
	}
	start := chunk.DataPageOffset()
	if dictionary := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && 0 < dictionary && dictionary < start {
		start = dictionary
	}
	return span{from: start, to: start + chunk.TotalCompressedSize(), values: chunk.NumValues()}, nil
}

func leavesOf(field pqarrow.SchemaField, leaves []int) []int {
	if field.IsLeaf() {
		return append(leaves, field.ColIndex)
	}
	for _, child := range field.Children {
		leaves = leavesOf(child, leaves)
	}
	return leaves
}

func nextArray(reader *pqarrow.ColumnReader, rows int64) (arrow.Array, error) {
	chunks, err := reader.NextBatch(rows)
	if err != nil {
		return nil, err
	}
	defer chunks.Release()
	if int64(chunks.Len()) != rows {
		return nil, errors.New("it has fewer rows than the footer says")
	}
	if len(chunks.Chunks()) == 1 {
		chunks.Chunk(0).Retain()
		return chunks.Chunk(0), nil
	}
	return array.Concatenate(chunks.Chunks(), memory.DefaultAllocator)
}
