package tasks

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
)

func TestAChangeIsFoundWhereverTheFileIsInTheList(t *testing.T) {
	rewritten := protocol.Partition{Name: fileB.Name, Digest: fileB.Digest, Rows: fileB.Rows + 1}
	change := func(files ...protocol.Partition) error {
		var marks []uint64
		for _, file := range files {
			marks = append(marks, markOf(file))
		}
		return findChange(files, marks, []uint64{markOf(fileA), markOf(fileB)})
	}
	succeed(t, change(fileA, fileB))
	expectRefusal(t, change(fileA, rewritten), "b.parquet: the file changed while the job ran")
	expectRefusal(t, change(fileB), "the data changed while the job ran: a file that held rows is now skipped")
}
