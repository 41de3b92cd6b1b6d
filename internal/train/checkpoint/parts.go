package checkpoint

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// PartSize is the size of a part: a file that holds some of the trees of a large model. Trees never change, so each part
// is written once, and later checkpoints only name it. That keeps every write small, however large the model is.
const PartSize = 8 << 20

// parts says which bytes of its model a checkpoint's file leaves to other files.
type parts struct {
	// Offset is the place in the model at which they belong, one after the other.
	Offset int    `json:"offset"`
	Files  []part `json:"files"`
}

// fit reports whether the parts could belong to the rest of a model.
func (p parts) fit(rest []byte) bool {
	impossible := func(file part) bool {
		return file.Size < 1 || file.Size > 1<<30 || !partFile.MatchString(file.name())
	}
	return p.Offset >= 0 && p.Offset <= len(rest) && !slices.ContainsFunc(p.Files, impossible)
}

// part identifies the contents of one such file.
type part struct {
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
}

func partOf(data []byte) part {
	return part{Size: len(data), SHA256: fmt.Sprintf("%x", sha256.Sum256(data))}
}

// name returns the name of the part's file. It follows from the contents, so no write replaces what a checkpoint needs.
func (p part) name() string { return fmt.Sprintf("trees-%.16s.part", p.SHA256) }

func totalSize(files []part) (size int) {
	for _, p := range files {
		size += p.Size
	}
	return size
}

// cut returns the bytes from one offset up to another of some pieces that follow each other. It copies none.
func cut(pieces [][]byte, from, to int) (within [][]byte) {
	for _, piece := range pieces {
		if from < len(piece) && to > 0 {
			within = append(within, piece[max(from, 0):min(to, len(piece))])
		}
		from -= len(piece)
		to -= len(piece)
	}
	return within
}
