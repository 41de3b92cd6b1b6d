package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest"
	"github.com/xgbrun/xgbrun/job"
)

// Checkpoints store a ledger as one line of JSON, which is an index, followed by the
// models that it lists, in UBJSON and in its order. Every later release must read that.

type index struct {
	Trials []map[string]string `json:"trials"`
	Fits   []indexEntry        `json:"fits"`
}

type indexEntry struct {
	Key
	History     []job.Metrics `json:"history"`
	ModelRounds int           `json:"model_rounds,omitempty"`
	ModelBytes  int           `json:"model_bytes,omitempty"`
}

// Encode returns the ledger as it is stored.
func (l *Ledger) Encode() ([]byte, error) {
	stored := index{Trials: l.trials}
	var models [][]byte
	inOrder := func(a, b Key) int { return cmp.Or(a.Trial-b.Trial, a.Fold-b.Fold) }
	for _, key := range slices.SortedFunc(maps.Keys(l.fits), inOrder) {
		fit := l.fits[key]
		entry := indexEntry{Key: key, History: fit.History, ModelRounds: fit.ModelRounds}
		if fit.ModelRounds > 0 {
			model := fit.Model.Bytes()
			entry.ModelBytes = len(model)
			models = append(models, model)
		}
		stored.Fits = append(stored.Fits, entry)
	}
	line, err := json.Marshal(stored)
	return slices.Concat(append([][]byte{line, {'\n'}}, models...)...), err
}

// Decode reads what Encode has written.
func Decode(data []byte) (*Ledger, error) {
	line, models, _ := bytes.Cut(data, []byte{'\n'})
	var stored index
	if err := json.Unmarshal(line, &stored); err != nil {
		return nil, fmt.Errorf("its list of trials is unreadable: %w", err)
	}
	l := New()
	l.trials = stored.Trials
	for _, entry := range stored.Fits {
		if entry.ModelBytes < 0 || entry.ModelBytes > len(models) || entry.ModelRounds > len(entry.History) {
			return nil, errors.New("its list of trials does not match its models")
		}
		fit := Fit{History: entry.History}
		if entry.ModelRounds > 0 {
			// The copy lets each model be freed by itself, once it is forgotten.
			model, err := forest.Parse(bytes.Clone(models[:entry.ModelBytes]))
			if err != nil {
				return nil, err
			}
			fit.Model, fit.ModelRounds = model, entry.ModelRounds
		}
		models = models[entry.ModelBytes:]
		l.set(entry.Key, fit)
	}
	return l, nil
}
