package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// manifest is a row of a snapshot's manifest list. What format version 1 lacks is rightly zero.
type manifest struct {
	Location string `avro:"manifest_path"`
	// SpecID is nil if the snapshot has no manifest list.
	SpecID   *int  `avro:"partition_spec_id"`
	Content  int   `avro:"content"`
	Sequence int64 `avro:"sequence_number"`
	// Partitions has the range of each field of the spec.
	Partitions  []partitionSummary `avro:"partitions"`
	KeyMetadata []byte             `avro:"key_metadata"`

	// The counts have had two names.
	Added           int `avro:"added_files_count"`
	Existing        int `avro:"existing_files_count"`
	AddedOldName    int `avro:"added_data_files_count"`
	ExistingOldName int `avro:"existing_data_files_count"`
}

type partitionSummary struct {
	HasNull bool   `avro:"contains_null"`
	HasNaN  *bool  `avro:"contains_nan"`
	Lower   []byte `avro:"lower_bound"`
	Upper   []byte `avro:"upper_bound"`
}

// The content of a file. A manifest's is dataContent too, or else it lists delete files.
const (
	dataContent = iota
	positionDeletes
	equalityDeletes
)

// removedStatus marks a row of a manifest whose file has left the table.
const removedStatus = 2

// entry is a data file or a delete file, as its manifest describes it.
type entry struct {
	Content     int            `avro:"content"`
	Location    string         `avro:"file_path"`
	Format      string         `avro:"file_format"`
	Partition   map[string]any `avro:"partition"`
	Rows        int64          `avro:"record_count"`
	KeyMetadata []byte         `avro:"key_metadata"`

	ValueCounts byColumn[int64]  `avro:"value_counts"`
	NullCounts  byColumn[int64]  `avro:"null_value_counts"`
	NaNCounts   byColumn[int64]  `avro:"nan_value_counts"`
	Lower       byColumn[[]byte] `avro:"lower_bounds"`
	Upper       byColumn[[]byte] `avro:"upper_bounds"`

	// DataFile is set if a delete file is for just that one. A deletion vector is the Size bytes at an Offset in its file.
	DataFile string `avro:"referenced_data_file"`
	Offset   int64  `avro:"content_offset"`
	Size     int64  `avro:"content_size_in_bytes"`

	// sequence orders the changes to the table's rows.
	sequence int64
	spec     spec
	// partition has a plain value for each field of the spec.
	partition []any
}

// byColumn is a statistic by field id.
type byColumn[T any] []struct {
	ID    int `avro:"key"`
	Value T   `avro:"value"`
}

func (b byColumn[T]) of(id int) (value T, found bool) {
	for _, pair := range b {
		if pair.ID == id {
			return pair.Value, true
		}
	}
	return value, false
}

// partitionKey is the same for two files if their specs and their partition values are.
func (e *entry) partitionKey() string {
	key := strconv.Itoa(e.spec.ID)
	for _, value := range e.partition {
		key += fmt.Sprintf("/%T%q", value, fmt.Sprint(value))
	}
	return key
}

func openAvro(data []byte) (*ocf.Reader, error) {
	// Not all writers make valid Avro names of a partition field's.
	return ocf.NewReader(bytes.NewReader(data), ocf.WithSchemaOpts(avro.WithLaxNames(nil)), ocf.WithDecodeOpts(avro.SkipUnknown()))
}

// readManifestList returns the manifests of a snapshot.
func readManifestList(ctx context.Context, files tableFiles, s *snapshot) (manifests []manifest, err error) {
	if s.ManifestList == "" {
		if s.Manifests == nil {
			return nil, damaged("", "metadata", fmt.Sprintf("snapshot %d has no manifest list", s.ID))
		}
		for _, location := range s.Manifests {
			manifests = append(manifests, manifest{Location: location})
		}
		return manifests, nil
	}
	data, err := files.read(ctx, s.ManifestList, "manifest list")
	if err != nil {
		return nil, err
	}
	manifests, err = decodeManifestList(data)
	if promised := s.Summary["total-data-files"]; err == nil && len(manifests) == 0 && promised != nil && promised != "0" {
		err = fmt.Errorf("it is empty, but its snapshot has %v files", promised)
	}
	if err != nil {
		return nil, damaged(files.path(s.ManifestList), "manifest list", err)
	}
	return manifests, nil
}

func decodeManifestList(data []byte) (manifests []manifest, err error) {
	reader, err := openAvro(data)
	if err != nil {
		return nil, err
	}
	defer reader.Close() //nolint:errcheck // It only frees a decompressor.
	for {
		var m manifest
		err := reader.Decode(&m)
		switch {
		case errors.Is(err, io.EOF):
			return manifests, nil
		case err != nil:
			return nil, err
		case m.Location == "":
			return nil, errors.New("a manifest has no path")
		}
		manifests = append(manifests, m)
	}
}

// decodeManifest returns the files of a manifest that are still part of the table.
func decodeManifest(data []byte, m manifest, meta *metadata) (entries []*entry, err error) {
	reader, err := openAvro(data)
	if err != nil {
		return nil, err
	}
	defer reader.Close() //nolint:errcheck // It only frees a decompressor.
	specID, _ := strconv.Atoi(string(reader.Metadata()["partition-spec-id"]))
	partitioning, err := meta.spec(*cmp.Or(m.SpecID, &specID))
	if err != nil {
		return nil, err
	}
	names, err := partitionNames(reader.Schema(), partitioning)
	if err != nil {
		return nil, err
	}
	for {
		var row struct {
			Status   int    `avro:"status"`
			Sequence *int64 `avro:"sequence_number"`
			File     entry  `avro:"data_file"`
		}
		err := reader.Decode(&row)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if row.Status == removedStatus {
			continue
		}
		file := &row.File
		if file.Location == "" || (file.Content == dataContent) != (m.Content == dataContent) {
			return nil, fmt.Errorf("the file %q does not belong in it", file.Location)
		}
		file.sequence = *cmp.Or(row.Sequence, &m.Sequence) // A new file's is only known once the manifest list is committed.
		file.spec = partitioning
		for i, name := range names {
			file.partition = append(file.partition, plainPartitionValue(partitioning.Fields[i], file.Partition[name]))
		}
		entries = append(entries, file)
	}
	if promised := m.Added + m.Existing + m.AddedOldName + m.ExistingOldName; len(entries) < promised {
		return nil, fmt.Errorf("it has %d files where the manifest list says %d", len(entries), promised)
	}
	return entries, nil
}

// partitionNames returns the name that each field of a spec has in a manifest. It goes by field ids, or else by their order.
func partitionNames(manifestSchema *avro.Schema, s spec) ([]string, error) {
	stored := innerFields(innerFields(manifestSchema.Root().Fields, "data_file"), "partition")
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		at := slices.IndexFunc(stored, func(other avro.SchemaField) bool { return other.Props["field-id"] == int64(f.ID) })
		switch {
		case at >= 0:
			names[i] = stored[at].Name
		case len(stored) == len(s.Fields):
			names[i] = stored[i].Name
		case f.Transform != "void":
			return nil, fmt.Errorf("it lacks the partition field %d", f.ID)
		}
	}
	return names, nil
}

// innerFields returns the fields of the record of a name, which some writers make optional.
func innerFields(fields []avro.SchemaField, name string) []avro.SchemaField {
	for _, f := range fields {
		for _, branch := range append(f.Type.Branches, f.Type) {
			if f.Name == name && branch.Type == "record" {
				return branch.Fields
			}
		}
	}
	return nil
}
