package files

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// maxClaimedBytes caps a size that a file only claims, so that sums of such sizes cannot overflow.
const maxClaimedBytes = 1 << 40

// parquetTextBytes estimates Info.TextBytes from the footer.
func parquetTextBytes(meta *metadata.FileMetaData, manifest *pqarrow.SchemaManifest) map[string]int64 {
	var sizes map[string]int64
	for _, field := range manifest.Fields {
		for _, leaf := range leavesOf(field, nil) {
			leafType := manifest.ColIndexToField[leaf].Field.Type
			if !isText(leafType) {
				continue
			}
			var size int64
			for group := range meta.RowGroups {
				size += chunkTextBytes(meta, group, leaf, leafType)
			}
			if sizes == nil {
				sizes = map[string]int64{}
			}
			sizes[field.Field.Name] += size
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
