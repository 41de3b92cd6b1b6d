package partition

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
)

// Frame is a table in partitions.
type Frame []Partition

// FrameOf makes each batch a partition, called "partition 0", "partition 1" and
// so on. Their schemas may differ as those of files may. It neither copies nor
// retains them: they must outlive the frame's use.
func FrameOf(batches ...arrow.RecordBatch) Frame {
	frame := make(Frame, len(batches))
	for i, batch := range batches {
		frame[i] = FromBatches("partition "+strconv.Itoa(i), batch)
	}
	return frame
}

// Sizes returns the number of rows in each partition.
func (f Frame) Sizes() []int64 {
	sizes := make([]int64, len(f))
	for i, p := range f {
		sizes[i] = p.Info().Rows()
	}
	return sizes
}
