package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// action is a line of a commit, or a row of a checkpoint. At most one field is set; kinds that only writers need set none.
type action struct {
	Add, Remove *fileAction
	MetaData    *metadata
	Protocol    *protocol
	Sidecar     *sidecar
	// CommitInfo may hold any JSON.
	CommitInfo json.RawMessage
}

// fileAction adds or removes a data file.
type fileAction struct {
	// Path is a URI, and most often relative to the table.
	Path string
	// PartitionValues is by the columns' physical names. A null is empty.
	PartitionValues map[string]string
	DeletionVector  *deletionVector
	// Stats is a JSON string that holds JSON. Most jobs never look into it.
	Stats json.RawMessage

	// loadStats takes the place of Stats for a row of a Parquet checkpoint. It works only until the next row is read.
	loadStats func() statistics
}

type metadata struct {
	Format           struct{ Provider string }
	SchemaString     string
	PartitionColumns []string
	Configuration    map[string]string
}

// sidecar names a Parquet file that holds some of a checkpoint's file actions.
type sidecar struct{ Path string }

// readJSON returns the actions of a commit, or of a checkpoint in JSON.
func (l *tableLog) readJSON(ctx context.Context, path string) (actions []action, err error) {
	data, err := l.files.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for {
		var a action
		err := decoder.Decode(&a)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("action %d is damaged: %w", len(actions)+1, err)
		}
		if a.Add != nil && a.Add.Path == "" || a.Remove != nil && a.Remove.Path == "" {
			return nil, fmt.Errorf("action %d is damaged: it names no file", len(actions)+1)
		}
		if a.Add != nil && l.keep == nil {
			a.Add.Stats = nil // They are most of a log's bytes.
		}
		actions = append(actions, a)
	}
	if len(actions) == 0 {
		return nil, errors.New("it is empty")
	}
	return actions, nil
}
