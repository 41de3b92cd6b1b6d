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
	"github.com/xgbrun/xgbrun/internal/storage"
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
	d.about.Schema, err = pqarrow.FromParquet(f.MetaData().Schema, nil, f.MetaData().KeyValueMetadata())
	if err != nil {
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
func readFooter(source *io.SectionReader, magicSize int) ([]byte, error) {
	end := source.Size() - int64(magicSize) - 4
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

func (d *parquetDecoder) decode(ctx context.Context, wanted selection, yield batchFunc) error {
	reader, err := pqarrow.NewFileReader(d.file, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	for _, rows := range wanted.ranges {
		group := rowGroup{parquetDecoder: d, reader: reader, number: rows.Partition, columns: wanted.columns}
		if err := group.decodeRows(ctx, rows, wanted.prefetch, yield); err != nil {
			return err
		}
	}
	return nil
}

// rowGroup is some columns of one row group.
type rowGroup struct {
	*parquetDecoder
	reader  *pqarrow.FileReader
	number  int
	columns []int
}

func (g rowGroup) decodeRows(ctx context.Context, rows partition.Range, prefetch func([]storage.Range) error, yield batchFunc) error {
	chunks, valuesPerRow, err := g.locateChunks()
	if err != nil {
		return err
	}
	if err := prefetch(chunks); err != nil {
		return err
	}
	readers := make([]*pqarrow.ColumnReader, len(g.columns))
	fields := make([]arrow.Field, len(g.columns))
	for i, column := range g.columns {
		readers[i], fields[i], err = g.openColumn(ctx, column)
		if err != nil {
			return g.blame(column, err)
		}
		defer readers[i].Release()
	}

	schema := arrow.NewSchema(fields, nil)
	batchRows := int64(min(max(batchValues/max(valuesPerRow, 1), 1<<10), 1<<16))
	// Decoding starts at the group's first row, even if the wanted rows start later.
	for first := int64(0); first < rows.End; first += batchRows {
		batch, err := g.nextBatch(schema, readers, min(batchRows, rows.End-first))
		if err != nil {
			return err
		}
		part := partition.Range{Start: max(rows.Start-first, 0), End: batch.NumRows()}
		if part.Rows() > 0 {
			err = yield(part, batch)
		}
		batch.Release()
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// locateChunks returns where the columns lie in the file, and how many values they have in an average row.
func (g rowGroup) locateChunks() (chunks []storage.Range, valuesPerRow int, err error) {
	rows := max(g.about.Blocks[g.number], 1)
	for _, column := range g.columns {
		for _, leaf := range leavesOf(g.reader.Manifest.Fields[column], nil) {
			chunk, values, err := g.locateChunk(leaf)
			if err != nil {
				return nil, 0, g.blame(column, err)
			}
			chunks = append(chunks, chunk)
			valuesPerRow += int(min(values/rows, batchValues))
		}
	}
	return chunks, valuesPerRow, nil
}

// locateChunk returns where one Parquet column of the group lies in the file, and how many values it has.
func (g rowGroup) locateChunk(leaf int) (_ storage.Range, values int64, err error) {
	chunk, err := g.file.MetaData().RowGroup(g.number).ColumnChunk(leaf)
	if err != nil {
		return storage.Range{}, 0, err
	}
	start := chunk.DataPageOffset()
	if dictionary := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && 0 < dictionary && dictionary < start {
		start = dictionary
	}
	return storage.Range{From: start, To: start + chunk.TotalCompressedSize()}, chunk.NumValues(), nil
}

// openColumn verifies a column's checksums, and returns a reader of its values.
func (g rowGroup) openColumn(ctx context.Context, column int) (*pqarrow.ColumnReader, arrow.Field, error) {
	leaves := leavesOf(g.reader.Manifest.Fields[column], nil)
	for _, leaf := range leaves {
		if err := g.verifyChecksums(leaf); err != nil {
			return nil, arrow.Field{}, err
		}
	}
	readers, schema, err := g.reader.GetFieldReaders(ctx, leaves, []int{g.number})
	if err != nil {
		return nil, arrow.Field{}, err
	}
	return readers[0], schema.Field(0), nil
}

func (g rowGroup) nextBatch(schema *arrow.Schema, readers []*pqarrow.ColumnReader, rows int64) (arrow.RecordBatch, error) {
	arrays := make([]arrow.Array, len(readers))
	for i, reader := range readers {
		values, err := nextArray(reader, rows)
		if err != nil {
			return nil, g.blame(g.columns[i], err)
		}
		arrays[i] = values
	}
	batch := array.NewRecordBatch(schema, arrays, rows)
	for _, values := range arrays {
		values.Release()
	}
	return batch, nil
}

func (g rowGroup) blame(column int, err error) error {
	name := g.about.Schema.Field(column).Name
	return fault.File("", name, "column %q of row group %d is damaged or uses an unsupported feature: %v", name, g.number+1, err)
}

// leavesOf appends the numbers of the Parquet columns that make up a field. A nested field has several.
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
