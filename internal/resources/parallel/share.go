package parallel

// Share divides work among processes. It cuts the items' total size into equal parts, and returns the items
// whose middle is in the one numbered part.
func Share[T any](items []T, size func(T) int64, part, parts int) (share []T) {
	weight := func(item T) int64 { return max(size(item), 1) }
	var total, before int64
	for _, item := range items {
		total += weight(item)
	}
	for _, item := range items {
		middle := before + weight(item)/2
		if middle*int64(parts)/total == int64(part) {
			share = append(share, item)
		}
		before += weight(item)
	}
	return share
}
