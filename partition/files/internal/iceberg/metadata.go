package iceberg

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

const newestFormat = 3

// metadata is the parts of a table's metadata file that a reader needs.
type metadata struct {
	Location   string            `json:"location"`
	Properties map[string]string `json:"properties"`

	Schemas         []*schema `json:"schemas"`
	CurrentSchemaID int       `json:"current-schema-id"`
	Specs           []spec    `json:"partition-specs"`
	// Format version 1 may have these in place of the lists.
	OnlySchema *schema          `json:"schema"`
	OnlySpec   []partitionField `json:"partition-spec"`

	Snapshots         []*snapshot `json:"snapshots"`
	CurrentSnapshotID *int64      `json:"current-snapshot-id"`
	// SnapshotLog says when each snapshot became the current one, oldest first.
	SnapshotLog []struct {
		Millis int64 `json:"timestamp-ms"`
		ID     int64 `json:"snapshot-id"`
	} `json:"snapshot-log"`

	latest state
}

type snapshot struct {
	ID       int64 `json:"snapshot-id"`
	SchemaID *int  `json:"schema-id"`
	// Format version 1 may have the locations of the Manifests in place of a ManifestList.
	ManifestList string   `json:"manifest-list"`
	Manifests    []string `json:"manifests"`
	// KeyID is set if the manifest list is encrypted.
	KeyID   string         `json:"key-id"`
	Summary map[string]any `json:"summary"`
}

// spec is one way in which the table has been partitioned.
type spec struct {
	ID     int              `json:"spec-id"`
	Fields []partitionField `json:"fields"`
}

// partitionField is a value that all rows of a file share: the Transform of the column with the id SourceID.
type partitionField struct {
	ID        int    `json:"field-id"`
	SourceID  *int   `json:"source-id"`
	Transform string `json:"transform"`
}

func (s spec) isUnpartitioned() bool {
	return !slices.ContainsFunc(s.Fields, func(f partitionField) bool { return f.Transform != "void" })
}

// parseMetadata reads a table's metadata, which may be compressed. path is for errors.
func parseMetadata(path string, text []byte) (*metadata, error) {
	text, err := gunzip(text)
	if err != nil {
		return nil, damaged(path, "metadata", err)
	}
	var head struct { // The rest may have another shape in a later format.
		Format   int    `json:"format-version"`
		ViewUUID string `json:"view-uuid"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return nil, damaged(path, "metadata", err)
	}
	switch {
	case head.Format == 0:
		return nil, damaged(path, "metadata", "it has no format-version")
	case head.Format < 0 || head.Format > newestFormat:
		return nil, unsupported(path, fmt.Sprintf("format version %d", head.Format), exportRows)
	case head.ViewUUID != "":
		return nil, unsupported(path, "a view's SQL query", exportRows)
	}

	meta := &metadata{}
	if err := json.Unmarshal(text, meta); err != nil {
		return nil, damaged(path, "metadata", err)
	}
	if meta.Properties["encryption.key-id"] != "" {
		return nil, unsupported(path, "encryption", exportRows)
	}
	if err := meta.complete(); err != nil {
		return nil, damaged(path, "metadata", err)
	}
	return meta, nil
}

// gunzip returns data that is not compressed as it is.
func gunzip(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// complete fills in what format version 1 may leave out, and finds the latest state.
func (m *metadata) complete() error {
	if len(m.Schemas) == 0 && m.OnlySchema != nil {
		m.Schemas = []*schema{m.OnlySchema}
		m.CurrentSchemaID = m.OnlySchema.ID
	}
	if len(m.Specs) == 0 {
		m.Specs = []spec{{Fields: m.OnlySpec}}
	}
	if slices.Contains(m.Schemas, nil) || slices.Contains(m.Snapshots, nil) {
		return errors.New("a schema or a snapshot is null")
	}
	m.latest.schema = m.schema(m.CurrentSchemaID)
	if m.latest.schema == nil {
		return fmt.Errorf("it lacks its current schema, %d", m.CurrentSchemaID)
	}
	if m.CurrentSnapshotID == nil || *m.CurrentSnapshotID == noSnapshot {
		return nil
	}
	m.latest.snapshot = m.snapshot(*m.CurrentSnapshotID)
	if m.latest.snapshot == nil {
		return fmt.Errorf("it lacks its current snapshot, %d", *m.CurrentSnapshotID)
	}
	return nil
}

// schema returns nil if the table has none of that id.
func (m *metadata) schema(id int) *schema {
	for _, s := range m.Schemas {
		if s.ID == id {
			return s
		}
	}
	return nil
}

// snapshot returns nil if the table has none of that id.
func (m *metadata) snapshot(id int64) *snapshot {
	for _, s := range m.Snapshots {
		if s.ID == id {
			return s
		}
	}
	return nil
}

func (m *metadata) spec(id int) (spec, error) {
	for _, s := range m.Specs {
		if s.ID == id {
			return s, nil
		}
	}
	return spec{}, fmt.Errorf("the table has no partition spec %d", id)
}
