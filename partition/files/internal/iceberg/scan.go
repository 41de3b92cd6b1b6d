package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/xgbrun/xgbrun/internal/data/filter"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
)

const manifestsAtOnce = 8

// scan finds the data files of one snapshot.
type scan struct {
	request table.Request
	meta    *metadata
	files   tableFiles
	schema  *arrow.Schema
	// columns has the leaves by their full names, and names has those by field id. Both leave out a name that two leaves share.
	columns map[string]table.Column
	names   map[int]string
	// asking is held during the request's Keep, which need not be safe for concurrent use.
	asking sync.Mutex
}

func newScan(request table.Request, meta *metadata, files tableFiles, columns []table.Column) *scan {
	s := &scan{
		request: request, meta: meta, files: files, schema: table.Schema(columns),
		columns: map[string]table.Column{}, names: map[int]string{},
	}
	for _, leaf := range table.Leaves(columns) {
		if len(s.schema.FieldIndices(leaf.Name)) == 1 {
			s.columns[leaf.Name] = leaf.Column()
			s.names[leaf.Column().ID] = leaf.Name
		}
	}
	return s
}

func (s *scan) dataFiles(ctx context.Context, chosen *snapshot) ([]table.File, error) {
	if chosen.KeyID != "" {
		return nil, unsupported(s.request.Path, "encryption", exportRows)
	}
	manifests, err := readManifestList(ctx, s.files, chosen)
	if err != nil {
		return nil, err
	}
	var ofData, ofDeletes []manifest
	for _, m := range manifests {
		switch {
		case len(m.KeyMetadata) > 0:
			return nil, unsupported(s.request.Path, "encryption", exportRows)
		case m.Content == dataContent:
			ofData = append(ofData, m)
		default:
			ofDeletes = append(ofDeletes, m)
		}
	}

	deleteFiles, err := collect(ctx, s, ofDeletes, func(e *entry) (*deleteFile, bool, error) {
		return newDeleteFile(e, s.files), true, nil
	})
	if err != nil {
		return nil, err
	}
	deletes := indexDeletes(s.request.Path, deleteFiles)
	// With any sign of a feature that is refused, all manifests are read, so that the filter does not decide on the refusal.
	if isParquet(cmp.Or(s.meta.Properties["write.format.default"], "parquet")) && !deletes.hasUnsupported {
		ofData = slices.DeleteFunc(ofData, func(m manifest) bool { return !s.keepsManifest(m) })
	}
	return collect(ctx, s, ofData, func(e *entry) (table.File, bool, error) { return s.dataFile(e, deletes) })
}

// collect reads manifests, several at a time, and returns in their order what convert keeps of their files.
func collect[T any](ctx context.Context, s *scan, manifests []manifest, convert func(*entry) (_ T, keep bool, _ error)) ([]T, error) {
	results := make([][]T, len(manifests))
	read := func(i int) error {
		data, err := s.files.read(ctx, manifests[i].Location, "manifest")
		if err != nil {
			return err
		}
		entries, err := decodeManifest(data, manifests[i], s.meta)
		if err != nil {
			return damaged(s.files.path(manifests[i].Location), "manifest", err)
		}
		for _, e := range entries {
			result, keep, err := convert(e)
			if err != nil {
				return err
			}
			if keep {
				results[i] = append(results[i], result)
			}
		}
		return nil
	}

	errs := make([]error, len(manifests))
	var failed atomic.Bool
	parallel.For(len(manifests), manifestsAtOnce, func(i int) {
		if failed.Load() {
			return
		}
		errs[i] = read(i)
		if errs[i] != nil {
			failed.Store(true)
		}
	})
	return slices.Concat(results...), cmp.Or(errs...)
}

// dataFile describes a file, and reports whether it may have wanted rows. It refuses what it cannot read before it asks.
func (s *scan) dataFile(e *entry, index *deleteIndex) (file table.File, keep bool, err error) {
	file.Path = s.files.path(e.Location)
	if !isParquet(e.Format) {
		return file, false, unsupported(s.request.Path, formatName(e.Format)+" data files", "rewrite them as Parquet")
	}
	if len(e.KeyMetadata) > 0 {
		return file, false, unsupported(s.request.Path, "encryption", exportRows)
	}
	deleteFiles, err := index.applyingTo(e)
	if err != nil {
		return file, false, err
	}
	file.Constants, err = s.constants(e)
	if err != nil {
		return file, false, damaged(s.request.Path, "manifest", fmt.Sprintf("the partition of %s: %v", e.Location, err))
	}
	keep = s.keeps(func(name string, column table.Column) filter.Bounds {
		if value, isConstant := file.Constants[name]; isConstant {
			return constantBounds(value)
		}
		return fileBounds(e, column)
	})
	if keep {
		file.Deletes = combineDeletes(e.Location, deleteFiles)
	}
	return file, keep, nil
}

// constants returns the columns that a file's own spec partitions by, without a transform.
func (s *scan) constants(e *entry) (map[string]scalar.Scalar, error) {
	constants := map[string]scalar.Scalar{}
	for i, f := range e.spec.Fields {
		if f.Transform != "identity" || f.SourceID == nil {
			continue
		}
		name, exists := s.names[*f.SourceID]
		if !exists { // The column was dropped.
			continue
		}
		value, err := toScalar(s.columns[name].Type, e.partition[i])
		if err != nil {
			return nil, err
		}
		constants[name] = value
	}
	return constants, nil
}

func (s *scan) keepsManifest(m manifest) bool {
	if m.SpecID == nil {
		return true
	}
	partitioning, err := s.meta.spec(*m.SpecID)
	if err != nil || len(m.Partitions) == 0 || len(m.Partitions) != len(partitioning.Fields) {
		return true
	}
	return s.keeps(func(_ string, column table.Column) filter.Bounds { return manifestBounds(m, partitioning, column) })
}

// keeps asks the request whether rows within some bounds may be wanted.
func (s *scan) keeps(boundsOf func(name string, column table.Column) filter.Bounds) bool {
	if s.request.Keep == nil {
		return true
	}
	s.asking.Lock()
	defer s.asking.Unlock()
	return s.request.Keep(s.schema, func(name string) filter.Bounds {
		column, exists := s.columns[name]
		if !exists {
			return filter.Bounds{}
		}
		return boundsOf(name, column)
	})
}

func isParquet(format string) bool { return strings.EqualFold(format, "parquet") }

// formatName spells a file format as its makers do.
func formatName(format string) string {
	if strings.EqualFold(format, "avro") {
		return "Avro"
	}
	return strings.ToUpper(format)
}
