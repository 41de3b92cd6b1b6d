// Package footprint estimates the memory that a worker needs, and picks where it keeps its rows.
//
// The figures follow libxgboost's data structures. Before the rows are read, a Job knows
// neither missing values nor bins, and so gives a lower bound for all but the spool.
package footprint

import (
	"math"

	"github.com/xgbrun/xgbrun/job"
)

const (
	// programBytes is the code and the heap of a worker without rows.
	programBytes = 64 << 20
	// decoderBytes is the buffers of each thread that reads files.
	decoderBytes = 32 << 20
	// pageValues is the number of values in a page of a matrix on disk.
	pageValues = 1 << 21
	// The pages that the library builds or reads ahead at one time take bytesPerPageValue times the values of one page.
	bytesPerPageValue = 32
	// A thread decodes at most batchRows rows at once, with about batchText bytes of text.
	// It holds that twice: as in the file, and decoded.
	batchRows = 1 << 16
	batchText = 64 << 20
	// CategoryCopies is how often a worker holds the text of a category: in its dictionaries, in messages,
	// in the library's matrix and booster, and in the forms that a model takes as it is saved.
	CategoryCopies = 8
	// treeBytes is what even a tree of one leaf takes, in the library and in the driver.
	treeBytes = 5 << 10
	// Few trees are full below this depth, so deeper ones are only sure to be this deep.
	fullDepth = 7
)

// Job is what one worker holds.
type Job struct {
	Train SetSize
	Valid []SetSize
	// Features includes twins. Fields counts the other columns, such as labels.
	Features, Fields int
	// Outputs counts the model's outputs, and Threads the worker's threads.
	Outputs, Threads int
	// Depth is max_depth, where 0 is no limit. Nodes, if not 0, limits the histograms that are kept.
	Depth, Nodes int
	// Bins is the sum over all features, and MostBins the most that any may have.
	Bins, MostBins int
	// Trees is the fewest trees that the fit will add.
	Trees  int64
	Growth Growth
	// CategoryText is the bytes in the names of all categories, once those are known.
	CategoryText int64
	// Sorts says that the validation rows are sorted by their scores, as for AUC.
	Sorts bool
	// TrainMetrics says that the training rows are measured as the validation rows are.
	TrainMetrics bool
	// WeightsClasses says that each training row has a further weight, which includes that of its class.
	WeightsClasses bool
	// Samples says that each training row keeps its hash, by which it is drawn.
	Samples bool
	// Binned says that the spool will hold bins in place of values.
	Binned bool
	// Kept says that the rows as they were read stay too, for the next fold.
	Kept bool
	// Timed says that the time of each of those rows stays too, in memory under any storage.
	Timed bool
	// OtherBuilds counts the matrices of other folds or bins that stay as well, each with a booster.
	OtherBuilds int
	// Resident says that the spools are in memory already, whatever the storage.
	Resident bool
}

// SetSize is a worker's rows of one set.
type SetSize struct {
	Rows int64
	// Missing counts the missing values of each feature, once they are known.
	Missing []int64
	// Sparse says that the spool holds only the other values, and in memory.
	Sparse bool
	// TextPerRow is the mean number of bytes that a row has in columns of text.
	TextPerRow int64
}

// present counts the values of a set that are not missing.
func (j Job) present(s SetSize) int64 {
	if s.Sparse && s.Missing == nil {
		return 0
	}
	values := s.Rows * int64(j.Features)
	for _, n := range s.Missing {
		values -= n
	}
	return values
}

// PageRows returns the rows in a page of a set's matrix on disk.
func (j Job) PageRows(s SetSize) int {
	if s.Sparse { // Every page has a count for each bin.
		return int(max(pageValues*s.Rows/max(j.present(s), 1), 1<<12))
	}
	return max(pageValues/j.Features, 64)
}

// binWidth returns the bytes of a bin's number.
func (j Job) binWidth() int64 {
	switch {
	case j.MostBins > 1<<16:
		return 4
	case j.MostBins > 1<<8:
		return 2
	}
	return 1
}

// Quantile returns the bytes of the training matrix, which holds each bin by row and by column.
func (j Job) Quantile() int64 {
	rows := j.Train.Rows
	width := j.binWidth()
	values := rows * int64(j.Features)
	present := j.present(j.Train)
	if present == values {
		return 8*rows + 2*width*values + values/8
	}
	// A column that is mostly missing keeps only its values, and then every entry gets a row number.
	entries := values
	if j.Train.Sparse && j.Train.Missing == nil {
		entries = 0
	}
	for _, n := range j.Train.Missing {
		if 5*n > 4*rows {
			entries -= n
		}
	}
	if entries < values {
		width += 8
	}
	return 8*rows + 4*present + width*entries + entries/8
}

// PagedQuantile returns the bytes of the training matrix on disk, where each page has counts of its own.
func (j Job) PagedQuantile() int64 {
	return j.Quantile() + (j.Train.Rows/int64(j.PageRows(j.Train))+1)*int64(8*j.Bins+32*j.Features+4096)
}

// Plain returns the bytes of a validation matrix.
func (j Job) Plain(s SetSize) int64 { return 8*s.Rows + 8*j.present(s) }

// boosting returns what stays in memory wherever the matrices are.
func (j Job) boosting() int64 {
	outputs := int64(max(j.Outputs, 1))
	fields := int64(j.Fields)
	// Each row has two copies of its fields, its gradient pairs and its margins, and its place in the tree with room to move it.
	bytes := j.Train.Rows * (8*fields + 24*outputs + 28)
	if j.Samples {
		bytes += 4 * j.Train.Rows
	}
	if j.WeightsClasses {
		bytes += 8 * j.Train.Rows
	}
	if j.TrainMetrics {
		bytes += 4 * outputs * j.Train.Rows
		if j.Sorts {
			bytes += 16 * j.Train.Rows
		}
	}
	if outputs > 1 {
		bytes += j.Train.Rows * 8 * outputs
	}
	for _, s := range j.Valid {
		// The library keeps its margins, and hands them out through the buffer of the training margins. The worker keeps the predictions.
		bytes += s.Rows * (8*fields + 8*outputs)
		if j.Sorts {
			bytes += 16 * s.Rows
		}
	}
	return bytes + j.Model() + j.Histograms()
}

// decodedText returns the bytes of text that are held while rows are read.
func (j Job) decodedText() (bytes int64) {
	for _, s := range append([]SetSize{j.Train}, j.Valid...) {
		inBatches := int64(j.Threads) * min(s.TextPerRow*batchRows, batchText)
		bytes = max(bytes, 2*min(s.TextPerRow*s.Rows, inBatches))
	}
	return bytes
}

// Text returns the part of Need that is for text.
func (j Job) Text() int64 { return j.decodedText() + CategoryCopies*j.CategoryText }

// Need returns the most bytes that the worker holds at any one time.
func (j Job) Need(storage job.Storage) int64 {
	matrices := j.Quantile()
	for _, s := range j.Valid {
		matrices += j.Plain(s)
	}
	if storage == job.StorageExternal {
		matrices = min(matrices, bytesPerPageValue*int64(max(pageValues, 64*j.Features)))
	}
	// freed is what the training spool gives back when bins replace its values.
	var rows, spool, freed, kept int64
	for i, s := range append([]SetSize{j.Train}, j.Valid...) {
		rows += s.Rows
		switch {
		case s.Sparse: // It is held by column and by row.
			spool += 16*j.present(s) + 4*s.Rows*int64(j.Fields)
		case storage == job.StorageMemory || j.Resident:
			spool += 4 * s.Rows * int64(j.Features+j.Fields)
			if j.Binned && i == 0 {
				freed = s.Rows * int64(j.Features) * max(4-j.binWidth(), 0)
			}
		}
	}
	if j.Kept {
		kept = spool + 4*rows
	}
	if j.Timed {
		kept += 16 * rows
	}
	kept += int64(j.OtherBuilds) * (matrices + j.boosting())
	reading := spool + 4*rows + j.decodedText() + decoderBytes*int64(j.Threads)
	building := spool - freed + matrices
	return programBytes + CategoryCopies*j.CategoryText + kept + max(reading, building, matrices+j.boosting())
}

// Storages lists the ways to keep rows, from the fastest to the leanest.
var Storages = []job.Storage{job.StorageMemory, job.StorageDisk, job.StorageExternal}

// Choose returns the first of the storages that fits. If there is none, it returns
// one of the leanest, and whether that would fit if the trees stayed small.
func (j Job) Choose(storages []job.Storage, allowance int64) (best job.Storage, fits bool) {
	best, fits = j.firstThatFits(storages, allowance)
	if fits {
		return best, true
	}
	// Where the trees take nearly all, a slower storage would not help.
	if nearly, _ := j.firstThatFits(storages, j.Need(best)/10*11); j.Least().Need(nearly) <= allowance {
		return nearly, true
	}
	return j.Least().firstThatFits(storages, allowance)
}

// firstThatFits returns the first of the storages that fits, or else the leanest and false.
func (j Job) firstThatFits(storages []job.Storage, allowance int64) (best job.Storage, fits bool) {
	least := int64(math.MaxInt64)
	for _, storage := range storages {
		need := j.Need(storage)
		if need <= allowance {
			return storage, true
		}
		if need < least {
			best = storage
			least = need
		}
	}
	return best, false
}
