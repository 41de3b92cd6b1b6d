package parts

import (
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/xgbrun/xgbrun/internal/storage/scratch"
)

// sorter groups the rows of a part by their subfolders. They wait in one scratch file,
// so neither the memory nor the open files grow with the number of subfolders.
type sorter struct {
	// keys has the places of the columns that name the subfolders, and others those of the columns in stored.
	keys, others []int
	stored       *arrow.Schema

	spill *os.File
	size  int64
	// pieces has, for each subfolder of this part, where its rows are in spill.
	pieces map[string][]piece
	// seen has the subfolders of all parts so far.
	seen map[string]bool
}

// piece is an Arrow IPC stream of one batch.
type piece struct{ offset, size int64 }

func newSorter(schema *arrow.Schema, partitionBy []string, scratchDir string) (*sorter, error) {
	spill, err := scratch.File(scratchDir)
	if err != nil {
		return nil, err
	}
	s := &sorter{spill: spill, pieces: map[string][]piece{}, seen: map[string]bool{}}
	for _, name := range partitionBy {
		s.keys = append(s.keys, schema.FieldIndices(name)[0])
	}
	var fields []arrow.Field
	for i, field := range schema.Fields() {
		if !slices.Contains(s.keys, i) {
			s.others = append(s.others, i)
			fields = append(fields, field)
		}
	}
	s.stored = arrow.NewSchema(fields, nil)
	return s, nil
}

// add sorts the rows of a batch.
func (s *sorter) add(ctx context.Context, batch arrow.RecordBatch) error {
	rowsOf := map[string][]int64{}
	for row := range int(batch.NumRows()) {
		subfolder, err := subfolderOf(batch, s.keys, row)
		if err != nil {
			return err
		}
		rowsOf[subfolder] = append(rowsOf[subfolder], int64(row))
	}
	for subfolder := range rowsOf {
		s.seen[subfolder] = true
	}
	if err := checkValueCount(len(s.seen)); err != nil {
		return err
	}
	for subfolder, rows := range rowsOf {
		if err := s.addPiece(ctx, subfolder, batch, rows); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorter) addPiece(ctx context.Context, subfolder string, batch arrow.RecordBatch, rows []int64) error {
	var columns []arrow.Array
	for _, at := range s.others {
		column, err := takeRows(ctx, batch.Column(at), rows)
		if err != nil {
			return err
		}
		defer column.Release()
		columns = append(columns, column)
	}
	taken := array.NewRecordBatch(s.stored, columns, int64(len(rows)))
	defer taken.Release()

	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(s.stored))
	if err := writer.Write(taken); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	if _, err := s.spill.WriteAt(stream.Bytes(), s.size); err != nil {
		return err
	}
	s.pieces[subfolder] = append(s.pieces[subfolder], piece{offset: s.size, size: int64(stream.Len())})
	s.size += int64(stream.Len())
	return nil
}

// takeRows returns some rows of a column.
func takeRows(ctx context.Context, column arrow.Array, rows []int64) (arrow.Array, error) {
	if id := column.DataType().ID(); arrow.IsInteger(id) || id == arrow.FLOAT32 || id == arrow.FLOAT64 || id == arrow.STRING {
		builder := array.NewInt64Builder(memory.DefaultAllocator)
		defer builder.Release()
		builder.AppendValues(rows, nil)
		indices := builder.NewArray()
		defer indices.Release()
		return compute.TakeArray(ctx, column, indices)
	}
	// This is slower, but Arrow's Take lacks some types, such as maps.
	cells := make([]arrow.Array, len(rows))
	for i, row := range rows {
		cells[i] = array.NewSlice(column, row, row+1)
		defer cells[i].Release()
	}
	return array.Concatenate(cells, memory.DefaultAllocator)
}

// subfolders returns those of the part so far.
func (s *sorter) subfolders() []string { return slices.Sorted(maps.Keys(s.pieces)) }

// replay passes on the rows of a subfolder, in their order. Several may run at once.
func (s *sorter) replay(subfolder string, write func(arrow.RecordBatch) error) error {
	for _, p := range s.pieces[subfolder] {
		reader, err := ipc.NewReader(io.NewSectionReader(s.spill, p.offset, p.size))
		if err != nil {
			return err
		}
		batch, err := reader.Read()
		if err == nil {
			err = write(batch)
		}
		reader.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// clear makes room for the next part.
func (s *sorter) clear() error {
	clear(s.pieces)
	s.size = 0
	return s.spill.Truncate(0)
}

func (s *sorter) close() { _ = s.spill.Close() }
