package coordinator

import (
	"slices"
	"strconv"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/layout"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/text"
	"github.com/xgbrun/xgbrun/internal/train/library"
)

// compareReading warns where the data to score would be read otherwise than that of training was.
func (g *group) compareReading(task protocol.Predict, l layout.Layout, features []cgo.Feature) error {
	find, lengths, fromText := l.Finder(), l.Lists(), false
	used := map[string]bool{}
	for _, feature := range features {
		used[feature.Name] = true
	}
	for _, feature := range features {
		column, _ := find("feature", feature.Name) // They have been matched.
		if n := lengths[column.Parent]; n > 0 && !used[column.Parent+"_"+strconv.Itoa(n-1)] {
			g.warn("list %q has %d values, which is more than the model uses", column.Parent, n)
			delete(lengths, column.Parent)
		}
		fromText = fromText || column.Loose
		for _, name := range feature.Categories.Text {
			if column.Loose && name != "" && text.MeansMissing(task.Job.Text, name) {
				g.warn("%q is a category of %q, but is read as missing in text files; give --literal %[1]q to keep it", name, feature.Name)
			}
		}
	}
	if !fromText {
		return nil
	}
	about, err := library.Annotation(task.Model)
	for _, cell := range about.Missing {
		if !slices.Contains(task.Job.Text.Missing, cell) {
			g.warn("the model was trained with --missing %q; give that here too if these files have such cells", cell)
		}
	}
	return err
}
