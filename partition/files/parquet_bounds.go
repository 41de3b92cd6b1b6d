package files

import (
	"bytes"
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

var _ filter.Summarizer = (*binaryFile)(nil)

// Bounds implements filter.Summarizer with the statistics of Parquet's row groups. An IPC file has none.
// A wrong bound would silently lose rows, so it leaves out whatever is in doubt.
func (f *binaryFile) Bounds(ctx context.Context, columns []string) (map[string][]filter.Bounds, error) {
	bounds := map[string][]filter.Bounds{}
	if len(f.info.Blocks) == 0 || len(columns) == 0 {
		return bounds, nil
	}
	err := readRecovering(ctx, f.match.OpenMetadata, func(source storage.Reader) error {
		footer, err := f.footers.load(f.match, source)
		if err != nil {
			return err
		}
		if footer.info().Digest != f.info.Digest {
			return fault.Input("the file changed while the job ran")
		}
		if d, ok := footer.decoder.(*parquetDecoder); ok {
			for _, name := range columns {
				if leaf, ok := d.summarizedLeaf(name); ok {
					bounds[name] = d.leafBounds(leaf)
				}
			}
		}
		return nil
	})
	switch {
	case err == nil:
		return bounds, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, unreadable(f.info.Name, err)
}

// summarizedLeaf returns the number of the Parquet column that a name means, if its statistics are those of one value for each row.
func (d *parquetDecoder) summarizedLeaf(name string) (leaf int, ok bool) {
	nodes := nodesNamed(d.meta.Schema.Root(), name)
	if len(nodes) != 1 {
		return 0, false
	}
	for leaf := range d.meta.Schema.NumColumns() {
		if column := d.meta.Schema.Column(leaf); column.SchemaNode() == nodes[0] {
			return leaf, column.MaxRepetitionLevel() == 0 && !d.hasFaultyWriter(name, column)
		}
	}
	return 0, false
}

// nodesNamed returns all that a dotted name may mean in a group, since the name of a field may have dots too.
func nodesNamed(group *schema.GroupNode, name string) (nodes []schema.Node) {
	for i := range group.NumFields() {
		field := group.Field(i)
		rest, ok := strings.CutPrefix(name, field.Name())
		inner, isGroup := field.(*schema.GroupNode)
		switch {
		case ok && rest == "":
			nodes = append(nodes, field)
		case ok && isGroup && rest[0] == '.':
			nodes = append(nodes, nodesNamed(inner, rest[1:])...)
		}
	}
	return nodes
}

// hasFaultyWriter reports whether the file's writer is known to get a column's statistics wrong, whatever order it declares.
func (d *parquetDecoder) hasFaultyWriter(name string, column *schema.Column) bool {
	writer := d.meta.WriterVersion()
	isBefore := func(app string, major, minor int) bool {
		return writer.LessThan(metadata.NewAppVersionExplicit(app, major, minor, 0))
	}
	// Java's writer kept references to buffers that it reused (PARQUET-251), and did not always name itself or its version.
	createdBy := d.meta.GetCreatedBy()
	if createdBy == "" || isBefore("parquet-mr", 1, 8) || strings.HasPrefix(createdBy, "parquet-mr") && writer.App != "parquet-mr" {
		return true
	}
	// Polars 1.44 merges the statistics of pages by their physical type, and skips a page that has a NaN. It grew out of arrow2.
	if strings.HasPrefix(createdBy, "Polars") || strings.HasPrefix(createdBy, "Arrow2") {
		_, isString := column.LogicalType().(schema.StringLogicalType)
		return !isString && !isSignedInteger(column) && column.PhysicalType() != parquet.Types.Boolean
	}
	isOldArrow := func(major int) bool { return writer.App == "parquet-cpp" || isBefore("parquet-cpp-arrow", major, 0) }
	switch column.PhysicalType() {
	case parquet.Types.Float, parquet.Types.Double: // A NaN could hide other values (PARQUET-1225).
		return isBefore("parquet-cpp", 1, 4)
	case parquet.Types.FixedLenByteArray: // Decimals were compared in the wrong order (PARQUET-1655).
		return isOldArrow(4)
	case parquet.Types.ByteArray: // Of a dictionary array, nulls or whole batches were not counted (ARROW-12513, GH-15042).
		fields, _ := d.about.Schema.FieldsByName(name)
		isPlain := len(fields) == 1 && fields[0].Type.ID() != arrow.DICTIONARY
		return isOldArrow(11) && !isPlain
	}
	return false
}

// leafBounds returns the bounds of a Parquet column in each row group.
func (d *parquetDecoder) leafBounds(leaf int) []filter.Bounds {
	column := d.meta.Schema.Column(leaf)
	orders := d.meta.GetColumnOrders()
	isOrdered := len(orders) == d.meta.Schema.NumColumns() && (orders[leaf].IsSetTYPE_ORDER() || orders[leaf].IsSetIEEE_754_TOTAL_ORDER())

	all := make([]filter.Bounds, len(d.meta.RowGroups))
	for i, group := range d.meta.RowGroups {
		if leaf >= len(group.Columns) {
			continue
		}
		chunk := group.Columns[leaf].MetaData
		if chunk == nil || chunk.Statistics == nil || chunk.NumValues != group.NumRows {
			continue
		}
		stats := chunk.Statistics
		low, high, inOrder := stats.MinValue, stats.MaxValue, isOrdered
		if low == nil && high == nil { // The older fields are in signed order, whatever the type.
			low, high, inOrder = stats.Min, stats.Max, false
		}
		b := &all[i]
		b.NoNulls = column.MaxDefinitionLevel() == 0 || stats.IsSetNullCount() && stats.GetNullCount() == 0
		b.OnlyNulls = !b.NoNulls && stats.IsSetNullCount() && stats.GetNullCount() == group.NumRows && len(low)+len(high) == 0
		b.NoNaN = stats.IsSetNanCount() && stats.GetNanCount() == 0

		isCut := stats.IsSetIsMinValueExact() && !stats.GetIsMinValueExact() || stats.IsSetIsMaxValueExact() && !stats.GetIsMaxValueExact()
		// All writers agree on the order of signed integers, and one value is the least and the greatest in any order.
		if inOrder || isSignedInteger(column) || !isCut && !isFloatColumn(column) && bytes.Equal(low, high) {
			b.Min, b.Max = decodeBounds(column, low, high, isCut)
		}
	}
	return all
}

// isSignedInteger reports whether a column is stored as signed integers, as dates, times and narrow decimals are too.
func isSignedInteger(column *schema.Column) bool {
	physical := column.PhysicalType()
	return column.SortOrder() == schema.SortSIGNED && (physical == parquet.Types.Int32 || physical == parquet.Types.Int64)
}

func isFloatColumn(column *schema.Column) bool {
	_, isHalf := column.LogicalType().(schema.Float16LogicalType)
	return isHalf || column.PhysicalType() == parquet.Types.Float || column.PhysicalType() == parquet.Types.Double
}
