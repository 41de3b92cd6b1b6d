// Package checkpoint stores the state of a job between rounds.
//
// A file is, in order: the 8 bytes "xgbrunCP"; the format version and the length
// of the header, as little-endian uint32; the header, which is Checkpoint as
// JSON; the model, in UBJSON; and the SHA-256 of everything before it.
// Every later release must open every version.
//
// Version 1 has no field library_gradients, and all of its rounds had those. Otherwise it is the same as version 2.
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

	"github.com/xgbrun/xgbrun/job"
)

const (
	magic   = "xgbrunCP"
	version = 2
)

// ErrNewer is the error for a sound file of a format that this release does not know.
var ErrNewer = errors.New("a newer xgbrun wrote it")

// Checkpoint is all that a job needs to go on as if it had never stopped. The
// state of early stopping follows from History, and that of sampling from the number of rounds.
type Checkpoint struct {
	// Settings and Data identify the job. Keys are phrases for the user, and part of the format.
	Settings map[string]string `json:"settings"`
	Data     map[string]string `json:"data"`
	// LibraryGradients says that libxgboost has computed the gradients and sampled the rows, as it then must for further rounds.
	LibraryGradients bool `json:"library_gradients"`
	// Shares gives the training rows of each worker, which matter when the library samples rows.
	Shares []int64 `json:"shares"`
	// History has the metrics of every round so far.
	History []job.Metrics `json:"history"`
	Model   []byte        `json:"-"`
}

// Round returns the number of rounds that the checkpoint holds. A nil one holds none.
func (c *Checkpoint) Round() int {
	if c == nil {
		return 0
	}
	return len(c.History)
}

// Encode returns the contents of a file.
func (c *Checkpoint) Encode() ([]byte, error) {
	header, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	data := binary.LittleEndian.AppendUint32([]byte(magic), version)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(header)))
	data = slices.Concat(data, header, c.Model)
	sum := sha256.Sum256(data)
	return append(data, sum[:]...), nil
}

// Decode reads the contents of a file.
func Decode(data []byte) (*Checkpoint, error) {
	const fixed = len(magic) + 8
	if len(data) < fixed+sha256.Size || !bytes.HasPrefix(data, []byte(magic)) {
		return nil, errors.New("it is cut short, or not a checkpoint")
	}
	body := data[:len(data)-sha256.Size]
	if sha256.Sum256(body) != [sha256.Size]byte(data[len(body):]) {
		return nil, errors.New("it does not match its checksum")
	}
	format := binary.LittleEndian.Uint32(body[len(magic):])
	if format < 1 || format > version {
		return nil, fmt.Errorf("%w, in format %d", ErrNewer, format)
	}
	length := int64(binary.LittleEndian.Uint32(body[len(magic)+4:]))
	body = body[fixed:]
	if length >= int64(len(body)) {
		return nil, errors.New("it holds no model")
	}
	c := &Checkpoint{Model: body[length:], LibraryGradients: format == 1}
	if err := json.Unmarshal(body[:length], c); err != nil {
		return nil, fmt.Errorf("its header is unreadable: %w", err)
	}
	if c.Round() == 0 {
		return nil, errors.New("it holds no round")
	}
	return c, nil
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
