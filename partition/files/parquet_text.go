package files

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
)

// maxClaimedBytes caps a size that a file only claims, so that sums of such sizes cannot overflow.
const maxClaimedBytes = 1 << 40

// leafTextBytes estimates from the footer what each Parquet column of text takes once it is decoded.
func leafTextBytes(meta *metadata.FileMetaData, manifest *pqarrow.SchemaManifest) map[int]int64 {
	sizes := map[int]int64{}
	for leaf, field := range manifest.ColIndexToField {
		if !isText(field.Field.Type) {
			continue
		}
		sizes[leaf] = 0
		for group := range meta.RowGroups {
			sizes[leaf] += chunkTextBytes(meta, group, leaf, field.Field.Type)
		}
	}
	return sizes
}

// parquetTextBytes adds those up to Info.TextBytes.
func parquetTextBytes(columns layout.Expanded, manifest *pqarrow.SchemaManifest, leafBytes map[int]int64) map[string]int64 {
	if len(leafBytes) == 0 {
		return nil
	}
	sizes := map[string]int64{}
	for i, column := range columns.Schema.Fields() {
		for _, leaf := range leavesOf(fieldAt(manifest, columns.Path(i)), nil) {
			if size, ok := leafBytes[leaf]; ok {
				sizes[column.Name] += size
			}
		}
	}
	return sizes
}

// chunkTextBytes estimates what the text of one column chunk takes as an array of the given type.
func chunkTextBytes(meta *metadata.FileMetaData, group, leaf int, leafType arrow.DataType) int64 {
	chunks := meta.RowGroups[group].Columns
	if leaf >= len(chunks) || chunks[leaf].MetaData == nil {
		return 0 // Reading the column will say what is wrong.
	}
	chunk := chunks[leaf].MetaData
	size := chunk.TotalUncompressedSize
	switch {
	case leafType.ID() == arrow.DICTIONARY: // It is not expanded.
	case chunk.SizeStatistics != nil && chunk.SizeStatistics.IsSetUnencodedByteArrayDataBytes():
		size = chunk.SizeStatistics.GetUnencodedByteArrayDataBytes()
	case chunk.Statistics != nil && meta.Schema.Column(leaf).PhysicalType() == parquet.Types.ByteArray:
		// The pages may hold a repeated value only once. The smallest and the largest value hint at the usual length.
		stats := chunk.Statistics
		length := max(len(stats.MinValue)+len(stats.MaxValue), len(stats.Min)+len(stats.Max)) / 2
		size = max(size, int64(length)*min(chunk.NumValues-stats.GetNullCount(), 1<<32))
	}
	return min(max(size, 0), maxClaimedBytes)
}
