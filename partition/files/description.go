package files

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/partition"
)

// description is a file's entry in Surveys: all it takes to make the file a partition without opening it.
type description struct {
	// Version is that of the storage.Match. A worker that lists another has a copy of the file, or a different file.
	Version string
	Digest  string
	// NoData marks a companion of the data, such as a checksum, that cannot be read as a table.
	NoData bool
	// TextStats is the encoded text.FileStats of a text file.
	TextStats []byte

	// The rest is the partition.Info of a binary file. Files share the entries of their schemas, which may be large.
	SchemaKey string
	Blocks    []int64
	RowWise   bool
	TextBytes map[string]int64
}

var errNoData = fault.Input("the file holds no data")

// descriptionKey returns a file's key in Surveys. How the user named a file decides whether it may be read as text.
func descriptionKey(match storage.Match) string {
	return fmt.Sprint("file ", match.Named || namedAsDocument(match), " ", match.Path)
}

// deletesKey returns the key in Surveys of a file's undeletedRows.
func (f described) deletesKey() string {
	return fmt.Sprintf("deletes %q %q %q", f.match.Path, f.partition.Info().Digest, f.inTable.Deletes.ID)
}

// surveyWriter adds descriptions to Surveys.
type surveyWriter struct {
	surveys Surveys
	// lastSchema is the schema that was added last, under lastKey.
	lastSchema *arrow.Schema
	lastKey    string
}

// add describes a file, or returns why it cannot.
func (w *surveyWriter) add(f described) error {
	d, err := w.descriptionOf(f)
	if err != nil {
		return err
	}
	d.Version = f.match.Version
	encoded, err := encodeGob(d)
	if err != nil {
		return err
	}
	w.surveys[descriptionKey(f.match)] = encoded
	if f.undeleted != nil {
		w.surveys[f.deletesKey()], err = encodeGob(f.undeletedRows)
	}
	return err
}

func (w *surveyWriter) descriptionOf(f described) (description, error) {
	if f.err != nil {
		if mayBeCompanion(f.match) && !holdsData(f, nil) {
			return description{NoData: true}, nil
		}
		return description{}, f.err
	}
	if file, isText := f.partition.(*text.File); isText {
		stats, err := encodeGob(file.Survey)
		return description{Digest: file.Digest, TextStats: stats}, err
	}
	info := f.partition.Info()
	key, err := w.addSchema(info.Schema)
	return description{Digest: info.Digest, SchemaKey: key, Blocks: info.Blocks, RowWise: info.RowWise, TextBytes: info.TextBytes}, err
}

// addSchema returns the key of a schema's entry, or "" for no schema. It refuses a schema that would not arrive as it is.
func (w *surveyWriter) addSchema(schema *arrow.Schema) (string, error) {
	if schema == nil {
		return "", nil
	}
	if layout.Same(schema, w.lastSchema) {
		return w.lastKey, nil
	}
	encoded, err := layout.EncodeSchema(schema)
	if err != nil {
		return "", err
	}
	decoded, err := layout.DecodeSchema(encoded)
	if err != nil {
		return "", err
	}
	if !layout.Same(schema, decoded) {
		return "", errors.New("the schema changes when it is encoded")
	}
	w.lastSchema = schema
	w.lastKey = "schema " + digest(int64(len(encoded)), encoded)
	w.surveys[w.lastKey] = encoded
	return w.lastKey, nil
}

// surveyReader looks up descriptions in Surveys. It is safe for concurrent use.
type surveyReader struct {
	surveys Surveys
	mu      sync.Mutex
	// schemas has those that have been decoded, by their keys.
	schemas map[string]*arrow.Schema
}

func newSurveyReader(surveys Surveys) *surveyReader {
	return &surveyReader{surveys: surveys, schemas: map[string]*arrow.Schema{}}
}

// find returns the description of a file of the same path, or the zero value if there is none.
func (r *surveyReader) find(match storage.Match) (d description, err error) {
	if encoded, ok := r.surveys[descriptionKey(match)]; ok {
		err = decodeGob(encoded, &d)
	}
	return d, err
}

func (r *surveyReader) schema(key string) (_ *arrow.Schema, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key != "" && r.schemas[key] == nil {
		r.schemas[key], err = layout.DecodeSchema(r.surveys[key])
	}
	return r.schemas[key], err
}

// fromDescription makes a file a partition without opening it.
func (s Store) fromDescription(match storage.Match, d description, known *surveyReader) (partition.Partition, error) {
	if d.NoData {
		return nil, errNoData
	}
	if d.TextStats != nil {
		f := s.newTextFile(match, d.Digest)
		return f, decodeGob(d.TextStats, &f.Survey)
	}
	schema, err := known.schema(d.SchemaKey)
	info := partition.Info{Name: match.Path, Schema: schema, Blocks: d.Blocks, Digest: d.Digest, RowWise: d.RowWise, TextBytes: d.TextBytes}
	return &binaryFile{match: match, info: info, footers: s.footers}, err
}

func encodeGob(value any) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(value)
	return encoded.Bytes(), err
}

func decodeGob(encoded []byte, into any) error {
	return gob.NewDecoder(bytes.NewReader(encoded)).Decode(into)
}
