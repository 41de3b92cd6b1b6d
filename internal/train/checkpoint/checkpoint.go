// Package checkpoint stores the state of a job between rounds.
//
// A file is, in order: the 8 bytes "xgbrunCP"; the format version and the length
// of the header, as little-endian uint32; the header, which is Header as
// JSON; the model, in UBJSON; and the SHA-256 of everything before it.
// Every later release must open every version.
//
// Version 1 has no field library_gradients, and all of its rounds had those. Otherwise it is the same as version 2.
// Version 3 is for a large model in a folder. It leaves most trees to other files, which the field parts lists.
// Version 4 is for a search. It has the field search_rounds and no history, and a ledger in place of the model.
// In any version, the fields tables, finished and metric_names may be absent.
package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/internal/train/ledger"
	"github.com/xgbrun/xgbrun/job"
)

const (
	magic = "xgbrunCP"
	// The versions that are written: for a file that holds all of its model, for one that has parts, and for a search.
	wholeVersion  = 2
	partedVersion = 3
	searchVersion = 4
)

// ErrNewer is the error for a sound file of a format that this release does not know.
var ErrNewer = errors.New("a newer xgbrun wrote it")

// Checkpoint is all that a job needs to go on as if it had never stopped.
type Checkpoint struct {
	Header
	// Model is in UBJSON. In the checkpoint of a search it is the encoded ledger instead.
	Model []byte
}

// Ledger returns that of a search. A nil checkpoint gives an empty one.
func (c *Checkpoint) Ledger() (*ledger.Ledger, error) {
	if c == nil {
		return ledger.New(), nil
	}
	return ledger.Decode(c.Model)
}

// Snapshot is a checkpoint as the driver holds it while the model grows.
type Snapshot struct {
	Header
	Model forest.Model
	// Ledger takes the place of Model in a search.
	Ledger *ledger.Ledger
}

// Header is all of a checkpoint but its model. The state of early stopping follows
// from History, and that of sampling from the number of rounds.
type Header struct {
	// Settings and Data identify the job. Keys are phrases for the user, and part of the format.
	Settings map[string]string `json:"settings"`
	Data     map[string]string `json:"data"`
	// LibraryGradients says that libxgboost has computed the gradients and sampled the rows, as it then must for further rounds.
	LibraryGradients bool `json:"library_gradients"`
	// Shares gives the training rows of each worker, which matter when the library samples rows.
	Shares []int64 `json:"shares"`
	// Tables has the version of each Delta or Iceberg table that the job reads, by its resolved path.
	Tables map[string]string `json:"tables,omitempty"`
	// Finished says that the job had no round left to train.
	Finished bool `json:"finished,omitempty"`
	// History has the metrics of every round so far.
	History []job.Metrics `json:"history"`
	// MetricNames has the order of those metrics, if a hook names some of them.
	MetricNames []string `json:"metric_names,omitempty"`
	// SearchRounds is set for a search, and counts the rounds of all its fits.
	SearchRounds int `json:"search_rounds,omitempty"`
}

// Rounds returns the number of rounds that have been trained.
func (h Header) Rounds() int { return len(h.History) + h.SearchRounds }

// fileHeader is the header of a file.
type fileHeader struct {
	Header
	Parts parts `json:"parts,omitzero"`
}

// Round returns the number of rounds that the checkpoint holds. A nil one holds none.
func (c *Checkpoint) Round() int {
	if c == nil {
		return 0
	}
	return c.Rounds()
}

// Encode returns the contents of a file that holds the whole checkpoint.
func (s Snapshot) Encode() ([]byte, error) { return s.encode(nil) }

// encode returns the contents of a file that leaves the first trees to some parts.
func (s Snapshot) encode(stored []part) ([]byte, error) {
	if s.Ledger != nil {
		body, err := s.Ledger.Encode()
		if err != nil {
			return nil, err
		}
		return encodeFile(searchVersion, fileHeader{Header: s.Header}, [][]byte{body})
	}
	layout := s.Model.Layout()
	header, format := fileHeader{Header: s.Header}, uint32(wholeVersion)
	if len(stored) > 0 {
		header.Parts, format = parts{Offset: len(layout.Before), Files: stored}, partedVersion
	}
	trees := cut(layout.Trees, totalSize(stored), s.Model.TreeBytes())
	return encodeFile(format, header, slices.Concat([][]byte{layout.Before}, trees, [][]byte{layout.After}))
}

// encodeFile returns the contents of a file. body has what follows the header, in pieces.
func encodeFile(format uint32, header fileHeader, body [][]byte) ([]byte, error) {
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	start := binary.LittleEndian.AppendUint32([]byte(magic), format)
	start = binary.LittleEndian.AppendUint32(start, uint32(len(text)))
	pieces := slices.Concat([][]byte{start, text}, body)
	hash := sha256.New()
	for _, piece := range pieces {
		hash.Write(piece)
	}
	return slices.Concat(append(pieces, hash.Sum(nil))...), nil
}

// Decode reads the contents of a file that holds a whole checkpoint.
func Decode(data []byte) (*Checkpoint, error) {
	c, elsewhere, err := decode(data)
	if err == nil && len(elsewhere.Files) > 0 {
		return nil, errors.New("most of its trees are in other files of its folder; give that folder as the job's checkpoint")
	}
	return c, err
}

// decode reads the contents of a file. The model lacks the parts.
func decode(data []byte) (*Checkpoint, parts, error) {
	const fixed = len(magic) + 8
	if len(data) < fixed+sha256.Size || !bytes.HasPrefix(data, []byte(magic)) {
		return nil, parts{}, errors.New("it is cut short, or not a checkpoint")
	}
	body := data[:len(data)-sha256.Size]
	if sha256.Sum256(body) != [sha256.Size]byte(data[len(body):]) {
		return nil, parts{}, errors.New("it does not match its checksum")
	}
	format := binary.LittleEndian.Uint32(body[len(magic):])
	if format < 1 || format > searchVersion {
		return nil, parts{}, fmt.Errorf("%w, in format %d", ErrNewer, format)
	}
	length := int64(binary.LittleEndian.Uint32(body[len(magic)+4:]))
	body = body[fixed:]
	if length >= int64(len(body)) {
		return nil, parts{}, errors.New("it holds no model")
	}
	header := fileHeader{Header: Header{LibraryGradients: format == 1}}
	if err := json.Unmarshal(body[:length], &header); err != nil {
		return nil, parts{}, fmt.Errorf("its header is unreadable: %w", err)
	}
	c := &Checkpoint{Header: header.Header, Model: body[length:]}
	if c.Round() == 0 {
		return nil, parts{}, errors.New("it holds no round")
	}
	if !header.Parts.fit(c.Model) {
		return nil, parts{}, errors.New("its list of parts makes no sense")
	}
	return c, header.Parts, nil
}

// Changes describes how one of a checkpoint's identities differs from a job's, or
// returns "". Values that start with # are hashes, and are not shown.
func Changes(then, now map[string]string) string {
	const most = 5
	all := map[string]string{}
	maps.Copy(all, now)
	maps.Copy(all, then)
	var changes, hashes []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch {
		case then[key] == now[key]:
		case strings.HasPrefix(then[key], "#"), strings.HasPrefix(now[key], "#"):
			hashes = append(hashes, key+" changed")
		default:
			changes = append(changes, fmt.Sprintf("%s was %s and is now %s", key, shown(then[key]), shown(now[key])))
		}
	}
	changes = append(changes, hashes...)
	if len(changes) > most {
		changes = append(changes[:most], fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(changes, "; ")
}

func shown(value string) string {
	if value == "" {
		return "not set"
	}
	return value
}
