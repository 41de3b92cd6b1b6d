package job

// Lineage is what it takes to run a job again. None of it is in the model.
type Lineage struct {
	// Inputs has an entry for each path of each set, or one for a set that is a frame.
	Inputs []Input `json:"inputs"`
}

// Input is the rows that a job has read from one path.
type Input struct {
	// Set is "data" for the job's Data, and otherwise the name of a validation set.
	Set string `json:"set"`
	// Path is empty for a frame.
	Path string `json:"path"`
	// Format is "delta" or "iceberg" for a table, and otherwise "files" or "frame".
	Format string `json:"format"`
	// Version is that of a table, as AsOf takes it. For files it is a checksum of their names, sizes and footers.
	Version string `json:"version"`
	// Rows counts those that the job's filters and the table's deletes have left.
	Rows int64 `json:"rows"`
}
