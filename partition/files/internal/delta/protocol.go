package delta

import (
	"fmt"
	"slices"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// From this reader version on, a table lists the features that its readers need.
const versionWithFeatures = 3

var supportedFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint",
	// This binds only those who vacuum.
	"vacuumProtocolCheck",
	// These change only columns of the type variant, which no job can use.
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
}

// protocol says what a reader must know to read a table correctly.
type protocol struct {
	MinReaderVersion int64
	ReaderFeatures   []string
}

// check refuses a table that needs what this package lacks.
func (p *protocol) check() error {
	const advice = "copy its rows to Parquet, or to a table without that"
	if p.MinReaderVersion < 1 || p.MinReaderVersion > versionWithFeatures {
		return fmt.Errorf("it needs reader version %d, and xgbrun has 1 to %d; %s", p.MinReaderVersion, versionWithFeatures, advice)
	}
	var lacking []string
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(supportedFeatures, feature) {
			lacking = append(lacking, feature)
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf("it needs the reader feature %s, which xgbrun lacks; %s", fault.Quoted(lacking), advice)
	}
	return nil
}

// allowsColumnMapping reports whether the table's property delta.columnMapping.mode counts.
func (p *protocol) allowsColumnMapping() bool {
	return p.MinReaderVersion == 2 || slices.Contains(p.ReaderFeatures, "columnMapping")
}
