package files

import (
	"encoding/base64"
	"encoding/csv"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// NewWriter returns a writer that encodes batches to w, in the format that the
// extension of name asks for: .parquet, .arrow or .csv. Closing it leaves w open.
func (Store) NewWriter(w io.Writer, name string, schema *arrow.Schema) (partition.Writer, error) {
	w = struct{ io.Writer }{w} // This hides any Close method, which Arrow's writers would call.
	switch strings.ToLower(filepath.Ext(name)) {
	case ".parquet":
		return newParquetWriter(w, schema)
	case ".arrow":
		return ipc.NewFileWriter(w, ipc.WithSchema(schema))
	case ".csv":
		return newCSVWriter(w, schema)
	}
	return nil, fault.File(name, "", "the name must end in .parquet, .arrow or .csv")
}

type parquetWriter struct {
	*pqarrow.FileWriter
	// stored is the schema with integers in place of durations, which Parquet has no type for.
	stored *arrow.Schema
}

func newParquetWriter(w io.Writer, schema *arrow.Schema) (partition.Writer, error) {
	const groupValues = 1 << 22 // A row group is held in memory until it is full.
	options := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithMaxRowGroupLength(int64(min(max(groupValues/schema.NumFields(), 1<<10), 1<<20))),
	}
	for _, field := range schema.Fields() {
		if arrow.IsFloating(field.Type.ID()) { // Scores rarely repeat, so a dictionary would not help.
			options = append(options, parquet.WithDictionaryFor(field.Name, false))
		}
	}
	fields := schema.Fields()
	for i, field := range fields {
		if field.Type.ID() == arrow.DURATION {
			fields[i].Type = arrow.PrimitiveTypes.Int64
		}
	}
	stored := arrow.NewSchema(fields, nil)
	writer, err := pqarrow.NewFileWriter(stored, w, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, fault.Input("Parquet cannot hold these columns: %v", err)
	}
	// Readers take the types from the Arrow schema in the footer, so to them a duration stays one.
	described := base64.StdEncoding.EncodeToString(flight.SerializeSchema(schema, memory.DefaultAllocator))
	return parquetWriter{writer, stored}, writer.AppendKeyValueMetadata("ARROW:schema", described)
}

func (p parquetWriter) Write(batch arrow.RecordBatch) error {
	columns := slices.Clone(batch.Columns())
	for i, column := range columns {
		if column.DataType().ID() == arrow.DURATION {
			data := column.Data()
			columns[i] = array.MakeFromData(
				array.NewData(arrow.PrimitiveTypes.Int64, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()))
			defer columns[i].Release()
		}
	}
	stored := array.NewRecordBatch(p.stored, columns, batch.NumRows())
	defer stored.Release()
	return p.WriteBuffered(stored)
}

type csvWriter struct {
	out *csv.Writer
	row []string
	// verbatim marks the columns whose text is numbers, dates or bools as they were written in the input.
	verbatim []bool
}

func newCSVWriter(w io.Writer, schema *arrow.Schema) (partition.Writer, error) {
	c := &csvWriter{out: csv.NewWriter(w)}
	for _, field := range schema.Fields() {
		c.row = append(c.row, escapeFormula(field.Name))
		c.verbatim = append(c.verbatim, layout.TraitsOf(field).Verbatim)
	}
	return c, c.out.Write(c.row)
}

func (c *csvWriter) Write(batch arrow.RecordBatch) error {
	for i := range int(batch.NumRows()) {
		for j, column := range batch.Columns() {
			c.row[j] = cell(column, i, c.verbatim[j])
		}
		if err := c.out.Write(c.row); err != nil {
			return err
		}
	}
	return nil
}

func (c *csvWriter) Close() error {
	c.out.Flush()
	return c.out.Error()
}

func cell(column arrow.Array, i int, verbatim bool) string {
	if column.IsNull(i) {
		return ""
	}
	switch values := column.(type) {
	case *array.Float32:
		return strconv.FormatFloat(float64(values.Value(i)), 'g', -1, 32)
	case *array.Decimal128: // ValueStr would drop the last zero of 1.10.
		return values.Value(i).ToString(column.DataType().(arrow.DecimalType).GetScale())
	case *array.Decimal256:
		return values.Value(i).ToString(column.DataType().(arrow.DecimalType).GetScale())
	case *array.Decimal64:
		return values.Value(i).ToString(column.DataType().(arrow.DecimalType).GetScale())
	case *array.Decimal32:
		return values.Value(i).ToString(column.DataType().(arrow.DecimalType).GetScale())
	}
	if kind := layout.KindOf(column.DataType()); (kind == layout.Text && !verbatim) || kind == layout.Unsupported {
		return escapeFormula(column.ValueStr(i))
	}
	return column.ValueStr(i)
}

// escapeFormula keeps a spreadsheet from running text as a formula.
func escapeFormula(text string) string {
	if text != "" && strings.ContainsRune("=+-@\t\r", rune(text[0])) {
		return "'" + text
	}
	return text
}
