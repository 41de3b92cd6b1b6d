package partition

// Range is the rows from Start up to End of one partition of a Frame.
type Range struct {
	Partition  int
	Start, End int64
}

// Rows returns the number of rows.
func (r Range) Rows() int64 { return r.End - r.Start }

// Share is the rows of one worker, in order.
type Share []Range

// Rows returns the number of rows.
func (s Share) Rows() int64 {
	var rows int64
	for _, r := range s {
		rows += r.Rows()
	}
	return rows
}

// Plan divides partitions of the given sizes into one contiguous share for each
// worker. Shares differ by at most one row, and the longer ones come first.
func Plan(sizes []int64, workers int) []Share {
	var total int64
	for _, n := range sizes {
		total += n
	}
	shares := make([]Share, workers)
	var start int64
	for i := range shares {
		end := start + total/int64(workers)
		if int64(i) < total%int64(workers) {
			end++
		}
		shares[i] = Span(sizes, start, end)
		start = end
	}
	return shares
}

// Span returns the rows from start up to end, counted over all partitions.
func Span(sizes []int64, start, end int64) Share {
	var share Share
	for i := 0; i < len(sizes) && end > 0; i++ {
		// start and end count from the first row of partition i.
		r := Range{Partition: i, Start: max(start, 0), End: min(end, sizes[i])}
		if r.Rows() > 0 {
			share = append(share, r)
		}
		start, end = start-sizes[i], end-sizes[i]
	}
	return share
}
