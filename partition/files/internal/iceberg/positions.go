package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	parquetschema "github.com/apache/arrow-go/v18/parquet/schema"
)

// readPositions returns the rows that a delete file deletes, by the location of their data file.
func (d *deleteFile) readPositions(ctx context.Context) (positions map[string]*roaring64.Bitmap, err error) {
	const what = "delete file"
	path := d.files.path(d.Location)
	fetch, decode := d.files.Read, decodePositionDeletes
	if d.isVector() {
		fetch, decode = d.fetchVector, d.decodeVector
	}
	data, err := fetch(ctx, path)
	if err != nil {
		return nil, unreadable(ctx, path, what, err)
	}
	defer func() {
		if cause := recover(); cause != nil { // Arrow's reader panics on many kinds of damage.
			positions, err = nil, damaged(path, what, cause)
		}
	}()
	positions, err = decode(data)
	if err != nil {
		return nil, damaged(path, what, err)
	}
	return positions, nil
}

// decodePositionDeletes reads a Parquet file that has a data file's location and a position in each row.
func decodePositionDeletes(data []byte) (map[string]*roaring64.Bitmap, error) {
	reader, err := parquetfile.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	pathColumn := findColumn(reader.MetaData().Schema, pathColumnID, "file_path")
	positionColumn := findColumn(reader.MetaData().Schema, positionColumnID, "pos")
	if pathColumn < 0 || positionColumn < 0 {
		return nil, errors.New("it lacks the column file_path or pos")
	}
	deleted := map[string]*roaring64.Bitmap{}
	for i := range reader.NumRowGroups() {
		if err := addRowGroup(deleted, reader.RowGroup(i), pathColumn, positionColumn); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

// findColumn returns the place of the column of a field id, or else of a name, or else -1.
func findColumn(columns *parquetschema.Schema, id int32, name string) int {
	for i := range columns.NumColumns() {
		if columns.Column(i).SchemaNode().FieldID() == id {
			return i
		}
	}
	return columns.ColumnIndexByName(name)
}

func addRowGroup(deleted map[string]*roaring64.Bitmap, group *parquetfile.RowGroupReader, pathColumn, positionColumn int) error {
	const batchRows = 4096
	paths := make([]parquet.ByteArray, batchRows)
	positions := make([]int64, batchRows)
	pathReader, err := group.Column(pathColumn)
	if err != nil {
		return err
	}
	positionReader, err := group.Column(positionColumn)
	if err != nil {
		return err
	}
	for left := group.NumRows(); left > 0; left -= batchRows {
		rows := min(left, batchRows)
		if err := readBatch(pathReader, paths[:rows]); err != nil {
			return err
		}
		if err := readBatch(positionReader, positions[:rows]); err != nil {
			return err
		}
		for i, position := range positions[:rows] {
			if position < 0 {
				return fmt.Errorf("it has the position %d", position)
			}
			bitmap := deleted[string(paths[i])]
			if bitmap == nil {
				bitmap = roaring64.New()
				deleted[string(paths[i])] = bitmap
			}
			bitmap.Add(uint64(position))
		}
	}
	return nil
}

// readBatch fills values with the next ones of a column, which must have no nulls.
func readBatch[T any](column parquetfile.ColumnChunkReader, values []T) error {
	typed, ok := column.(interface {
		ReadBatch(rows int64, values []T, definitions, repetitions []int16) (total int64, nonNull int, err error)
	})
	if !ok {
		return fmt.Errorf("its column %s has the type %s", column.Descriptor().Name(), column.Type())
	}
	_, read, err := typed.ReadBatch(int64(len(values)), values, make([]int16, len(values)), nil)
	if err == nil && read < len(values) {
		return fmt.Errorf("its column %s lacks values", column.Descriptor().Name())
	}
	return err
}

// fetchVector reads only the bytes of one deletion vector, since a Puffin file may hold thousands.
func (d *deleteFile) fetchVector(ctx context.Context, path string) ([]byte, error) {
	file, err := d.files.Find(ctx, path)
	if err != nil {
		return nil, err
	}
	if d.Offset < 0 || d.Size < 0 || d.Size > file.Size-d.Offset {
		return nil, fmt.Errorf("it has no %d bytes at offset %d, where its manifest puts a deletion vector", d.Size, d.Offset)
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data := make([]byte, d.Size)
	_, err = io.ReadFull(io.NewSectionReader(reader, d.Offset, d.Size), data)
	return data, err
}

const vectorMagic = "\xd1\xd3\x39\x64"

// decodeVector reads a deletion vector: a length, then the magic bytes and a Roaring bitmap, then the checksum of those two.
func (d *deleteFile) decodeVector(data []byte) (map[string]*roaring64.Bitmap, error) {
	const shortest = 4 + len(vectorMagic) + 8 + 4
	if len(data) < shortest || int(binary.BigEndian.Uint32(data)) != len(data)-8 {
		return nil, errors.New("a deletion vector has another length than its manifest says")
	}
	body, checksum := data[4:len(data)-4], data[len(data)-4:]
	bitmap, hasMagic := bytes.CutPrefix(body, []byte(vectorMagic))
	if !hasMagic || crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(checksum) {
		return nil, errors.New("a deletion vector does not match its checksum")
	}
	if parts := binary.LittleEndian.Uint64(bitmap); parts > uint64(len(bitmap)) { // Roaring would allocate that many.
		return nil, fmt.Errorf("a deletion vector of %d bytes claims %d parts", len(bitmap), parts)
	}
	deleted := roaring64.New()
	if _, err := deleted.ReadFrom(bytes.NewReader(bitmap)); err != nil {
		return nil, err
	}
	if deleted.GetCardinality() != uint64(d.Rows) {
		return nil, fmt.Errorf("a deletion vector has %d rows where its manifest says %d", deleted.GetCardinality(), d.Rows)
	}
	return map[string]*roaring64.Bitmap{d.DataFile: deleted}, nil
}
