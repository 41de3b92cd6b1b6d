package delta

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/resources/parallel"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// partsAtOnce is low, since a part of a checkpoint can be large.
const partsAtOnce = 4

// checkpointHead is what a checkpoint says apart from its data files.
type checkpointHead struct {
	protocol *protocol
	metadata *metadata
	sidecars []string
}

// readHead is the first of two passes over a checkpoint. With the schema known, the second can drop unwanted files as it goes.
func (l *tableLog) readHead(ctx context.Context, c checkpoint) (head checkpointHead, err error) {
	found := make([][]action, len(c.paths))
	err = l.scanParts(ctx, c.paths, headAction, func(part int, a action) {
		if a.Protocol != nil || a.MetaData != nil || a.Sidecar != nil {
			found[part] = append(found[part], a)
		}
	})
	if err != nil {
		return head, err
	}
	for _, a := range slices.Concat(found...) {
		head.protocol = cmp.Or(a.Protocol, head.protocol)
		head.metadata = cmp.Or(a.MetaData, head.metadata)
		if a.Sidecar != nil {
			head.sidecars = append(head.sidecars, resolvePath(join(l.folder, "_sidecars"), a.Sidecar.Path))
		}
	}
	if len(c.paths) > 0 && (head.protocol == nil || head.metadata == nil) {
		return head, fault.File(c.paths[0], "", "cannot read this checkpoint of a Delta table: it has no schema or no protocol")
	}
	return head, nil
}

// eachCheckpointFile calls use with the data files of a checkpoint, from several goroutines.
func (l *tableLog) eachCheckpointFile(ctx context.Context, c checkpoint, head checkpointHead, use func(*fileAction)) error {
	return l.scanParts(ctx, slices.Concat(c.paths, head.sidecars), addAction, func(_ int, a action) {
		if a.Add != nil {
			use(a.Add)
		}
	})
}

// scanParts calls use with the actions of some files of a checkpoint, each file's from one goroutine.
// Of a Parquet file it reads only the columns that decode asks for.
func (l *tableLog) scanParts(ctx context.Context, paths []string, decode func(*row) action, use func(part int, a action)) error {
	errs := make([]error, len(paths))
	parallel.For(len(paths), partsAtOnce, func(i int) {
		var err error
		if strings.HasSuffix(paths[i], ".json") {
			var actions []action
			actions, err = l.readJSON(ctx, paths[i])
			for _, a := range actions {
				use(i, a)
			}
		} else {
			err = scanParquet(ctx, l.files, paths[i], func(r *row) { use(i, decode(r)) })
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("it is missing")
		}
		if err != nil {
			errs[i] = storage.Unreadable(paths[i], "this checkpoint of a Delta table", err)
		}
	})
	return cmp.Or(errs...)
}

// headAction decodes a row that holds a protocol, metadata or a sidecar.
func headAction(r *row) (a action) {
	if version, ok := r.value("protocol.minReaderVersion").(int64); ok {
		a.Protocol = &protocol{MinReaderVersion: version, ReaderFeatures: r.list("protocol.readerFeatures")}
	}
	if schema := r.text("metaData.schemaString"); schema != "" {
		a.MetaData = &metadata{
			SchemaString:     schema,
			PartitionColumns: r.list("metaData.partitionColumns"),
			Configuration:    r.pairs("metaData.configuration"),
		}
		a.MetaData.Format.Provider = r.text("metaData.format.provider")
	}
	if path := r.text("sidecar.path"); path != "" {
		a.Sidecar = &sidecar{Path: path}
	}
	return a
}

// addAction decodes a row that holds a data file.
func addAction(r *row) action {
	path := r.text("add.path")
	if path == "" {
		return action{}
	}
	file := &fileAction{Path: path, PartitionValues: r.pairs("add.partitionValues")}
	if kind := r.text("add.deletionVector.storageType"); kind != "" {
		vector := &deletionVector{StorageType: kind, PathOrInlineDv: r.text("add.deletionVector.pathOrInlineDv")}
		vector.SizeInBytes, _ = r.value("add.deletionVector.sizeInBytes").(int64)
		vector.Cardinality, _ = r.value("add.deletionVector.cardinality").(int64)
		if offset, ok := r.value("add.deletionVector.offset").(int64); ok {
			vector.Offset = &offset
		}
		file.DeletionVector = vector
	}
	file.loadStats = func() statistics {
		if text := r.text("add.stats"); text != "" {
			return jsonStatistics([]byte(text))
		}
		return func(path ...string) (string, bool) {
			return r.formatted(append([]string{"add", "stats_parsed"}, path...))
		}
	}
	return action{Add: file}
}
