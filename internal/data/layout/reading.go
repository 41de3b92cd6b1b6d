package layout

import "github.com/xgbrun/xgbrun/partition"

// Reading says how to read cells that were text in the file, once the job has shown what each column is for.
// Under any Reading, a number in a column of numbers is that number, even if the format lists it as missing:
// package missing decides that for all formats alike.
type Reading struct {
	// Text names Loose columns to read as text, whatever type was guessed.
	Text map[string]bool
	// Copies names columns to offer a second time, under their CopyName, with each cell as it is written.
	Copies []string
}

// CopyName returns the name of a column's copy. No text file can have a column of that name.
func CopyName(column string) string { return "\x00" + column }

// Retyper is a partition that has Loose columns.
type Retyper interface {
	// Retype returns the partition as a Reading asks for it.
	Retype(Reading) partition.Partition
}

// Retype calls p's Retype if p is a Retyper, and otherwise returns p.
func Retype(p partition.Partition, reading Reading) partition.Partition {
	if r, ok := p.(Retyper); ok {
		return r.Retype(reading)
	}
	return p
}
