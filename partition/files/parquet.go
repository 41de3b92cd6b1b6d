package files

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// A decoded batch is bounded, so that it stays near the CPU's cache, and so that long text does not fill the memory.
const (
	batchValues  = 1 << 20
	batchBytes   = 32 << 20
	minBatchRows = 1 << 10 // unless they exceed batchBytes
	maxBatchRows = 1 << 16
)

type parquetDecoder struct {
	meta  *metadata.FileMetaData
	about partition.Info
	// expanded says where the columns of about.Schema are stored.
	expanded layout.Expanded
	int128   int128Columns
}

func openParquet(source *io.SectionReader) (decoder, error) {
	meta, footer, err := readParquetFooter(source)
	if err != nil {
		return nil, err
	}
	d := &parquetDecoder{meta: meta}
	for i, group := range meta.RowGroups {
		if group.NumRows < 0 {
			return nil, fmt.Errorf("row group %d has %d rows", i+1, group.NumRows)
		}
		d.about.Blocks = append(d.about.Blocks, group.NumRows)
	}
	if d.about.Rows() != meta.NumRows && meta.NumRows != 0 { // Early versions of the Rust writer left it 0.
		return nil, fmt.Errorf("its row groups have %d rows, but its footer says %d", d.about.Rows(), meta.NumRows)
	}
	d.about.Digest = digest(source.Size(), footer)
	return d, d.describeColumns(source)
}

// describeColumns fills in the schema and the sizes of the text, and leaves d.meta as Arrow must see it to decode the file.
func (d *parquetDecoder) describeColumns(source *io.SectionReader) (err error) {
	meta := d.meta
	if stored := meta.KeyValueMetadata().FindValue("ARROW:schema"); stored != nil {
		if *stored, d.int128, err = vetStoredSchema(*stored); err != nil {
			return err
		}
	}
	manifest, err := pqarrow.NewSchemaManifest(meta.Schema, meta.KeyValueMetadata(), nil)
	if err != nil {
		return err
	}
	leafBytes := leafTextBytes(meta, manifest)
	int96Leaves, err := int96AsBytes(meta)
	if err != nil {
		return err
	}
	fields := make([]arrow.Field, len(manifest.Fields))
	for i := range fields {
		d.chooseInt96Unit(source, i, &manifest.Fields[i], int96Leaves, manifest.OriginSchema)
		fields[i] = *manifest.Fields[i].Field
	}

	var notes arrow.Metadata
	if manifest.OriginSchema != nil {
		notes = manifest.OriginSchema.Metadata()
	} else {
		d.int128 = nil // The stored schema is not that of these columns.
	}
	// This names the index of a pandas frame. Writers other than Arrow put it only in the footer.
	if pandas := meta.KeyValueMetadata().FindValue("pandas"); pandas != nil && notes.FindKey("pandas") < 0 {
		notes = arrow.NewMetadata(append(notes.Keys(), "pandas"), append(notes.Values(), *pandas))
	}
	d.expanded = layout.Expand(d.int128.describe(arrow.NewSchema(fields, &notes)))
	d.about.Schema = d.expanded.Schema
	d.about.TextBytes = parquetTextBytes(d.expanded, manifest, leafBytes)
	return nil
}

// readFooter reads the end of a Parquet or IPC file: a footer, its length and some magic bytes.
func readFooter(source *io.SectionReader, magic string) ([]byte, error) {
	end := source.Size() - int64(len(magic)) - 4
	tail, err := readAt(source, end, source.Size()-end)
	if err != nil {
		return nil, err
	}
	if string(tail[4:]) != magic {
		return nil, errors.New("its footer is missing")
	}
	n := int64(binary.LittleEndian.Uint32(tail))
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

func digest(size int64, footer []byte) string {
	sum := sha256.Sum256(footer)
	return fmt.Sprintf("%d:%s", size, hex.EncodeToString(sum[:8]))
}

func (d *parquetDecoder) info() partition.Info { return d.about }

func (d *parquetDecoder) decode(ctx context.Context, source *io.SectionReader, wanted selection, yield batchFunc) error {
	if err := d.int128.refuse(d.expanded, wanted.columns); err != nil {
		return err
	}
	group, err := d.firstRowGroup(source, d.expanded, wanted.columns)
	if err != nil {
		return err
	}
	for _, rows := range wanted.ranges {
		group.number = rows.Partition
		if err := group.decodeRows(ctx, rows, wanted.prefetch, yield); err != nil {
			return err
		}
	}
	return nil
}

func (d *parquetDecoder) firstRowGroup(source *io.SectionReader, all layout.Expanded, columns []int) (rowGroup, error) {
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true // Otherwise a whole column chunk is held at once.
	file, err := parquetfile.NewParquetReader(source, parquetfile.WithReadProps(properties), parquetfile.WithMetadata(d.meta))
	if err != nil {
		return rowGroup{}, err
	}
	reader, err := pqarrow.NewFileReader(file, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	if err != nil {
		return rowGroup{}, err
	}
	// Arrow reads only top-level columns. So it is told that the wanted ones are those, each at its own number.
	fields := make([]pqarrow.SchemaField, slices.Max(append([]int{0}, columns...))+1)
	for _, column := range columns {
		fields[column] = fieldAt(reader.Manifest, all.Path(column))
		retypeLeaves(&fields[column], durationsAsIntegers)
	}
	reader.Manifest.Fields = fields
	return rowGroup{parquetDecoder: d, source: source, properties: properties, reader: reader, columns: columns}, nil
}

// rowGroup is some columns of one row group.
type rowGroup struct {
	*parquetDecoder
	source     *io.SectionReader
	properties *parquet.ReaderProperties
	reader     *pqarrow.FileReader
	number     int
	columns    []int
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
	var bytesPerRow int64
	for i, column := range g.columns {
		var size int64
		readers[i], size, err = g.openColumn(ctx, column)
		if err != nil {
			return g.blame(column, err)
		}
		defer readers[i].Release()
		bytesPerRow += size
	}

	batchRows := int64(min(max(batchValues/max(valuesPerRow, 1), minBatchRows), maxBatchRows))
	batchRows = min(batchRows, max(batchBytes/max(bytesPerRow, 1), 1))
	// Decoding starts at the group's first row, even if the wanted rows start later.
	for first := int64(0); first < rows.End; first += batchRows {
		batch, err := g.nextBatch(readers, min(batchRows, rows.End-first))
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
	chunk, err := g.meta.RowGroup(g.number).ColumnChunk(leaf)
	if err != nil {
		return storage.Range{}, 0, err
	}
	start := chunk.DataPageOffset()
	if dictionary := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && 0 < dictionary && dictionary < start {
		start = dictionary
	}
	return storage.Range{From: start, To: start + chunk.TotalCompressedSize()}, chunk.NumValues(), nil
}

// openColumn checks a column's pages. It returns a reader of its values, and about how much text a row may have.
func (g rowGroup) openColumn(ctx context.Context, column int) (_ *pqarrow.ColumnReader, textPerRow int64, err error) {
	included := map[int]bool{}
	largestPage := int64(maxCellBytes)
	for _, leaf := range leavesOf(g.reader.Manifest.Fields[column], nil) {
		included[leaf] = true
		pages, err := g.checkPages(leaf)
		if err != nil {
			return nil, 0, err
		}
		largestPage = max(largestPage, pages.largest)
		if leafType := g.reader.Manifest.ColIndexToField[leaf].Field.Type; isText(leafType) {
			text := chunkTextBytes(g.meta, g.number, leaf, leafType)
			if err := checkExpansion(text, pages); err != nil {
				return nil, 0, err
			}
			textPerRow += max(pages.perValue, text/max(g.about.Blocks[g.number], 1))
		}
	}
	// Arrow's limits would refuse fastparquet's large pages. These hold it to the sizes that were checked.
	g.properties.MaxCompressedPageSize, g.properties.MaxUncompressedPageSize = largestPage, largestPage
	reader, err := g.reader.GetFieldReader(ctx, column, included, []int{g.number})
	return reader, textPerRow, err
}

func (g rowGroup) nextBatch(readers []*pqarrow.ColumnReader, rows int64) (arrow.RecordBatch, error) {
	fields := make([]arrow.Field, len(readers))
	arrays := make([]arrow.Array, len(readers))
	for i, reader := range readers {
		fields[i] = g.about.Schema.Field(g.columns[i])
		values, err := nextArray(reader, rows, fields[i].Type)
		if err != nil {
			return nil, g.blame(g.columns[i], err)
		}
		defer values.Release()
		fields[i].Type = values.DataType()
		arrays[i] = values
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, rows), nil
}

func (g rowGroup) blame(column int, err error) error {
	name := g.about.Schema.Field(column).Name
	if errors.Is(err, errOverLimit) {
		return blameColumn(name, err)
	}
	return fault.File("", name, "column %q of row group %d is damaged or uses an unsupported feature: %v", name, g.number+1, err)
}

// nextArray decodes some rows of a column of the type want.
func nextArray(reader *pqarrow.ColumnReader, rows int64, want arrow.DataType) (_ arrow.Array, err error) {
	defer func() {
		if cause := recover(); cause != nil { // Caught here, it can be blamed on the column.
			err = fmt.Errorf("%v", cause)
		}
	}()
	chunks, err := reader.NextBatch(rows)
	if err != nil {
		return nil, err
	}
	defer chunks.Release()
	if int64(chunks.Len()) != rows {
		return nil, errors.New("it has fewer rows than the footer says")
	}
	values := chunks.Chunk(0)
	if len(chunks.Chunks()) > 1 {
		if values, err = array.Concatenate(chunks.Chunks(), memory.DefaultAllocator); err != nil {
			return nil, err
		}
		defer values.Release()
	}
	data, err := restoreType(values.Data(), want)
	if err != nil {
		return nil, err
	}
	defer data.Release()
	return array.MakeFromData(data), nil
}
