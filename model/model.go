// Package model loads an XGBoost model and scores Arrow batches with it, in the caller's process.
package model

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/train/scoring"
)

// Options configures a Model.
type Options struct {
	// Threads is the number of cores that scoring uses; the default is all that the process may use.
	Threads int
}

// Model is a trained model, from xgbrun or any other XGBoost. It is safe for
// concurrent use: calls take turns on its threads. Close it to free them.
type Model struct {
	thread   *cgo.Thread
	booster  *cgo.Booster
	config   cgo.Config
	features []cgo.Feature
	// annotation is empty unless xgbrun trained the model.
	annotation annotation.Annotation
	// xgboostVersion is that of the library which wrote the file.
	xgboostVersion string
	rounds         int

	mu sync.Mutex
	// slices has boosters of only some of the rounds.
	slices map[scoring.Span]*cgo.Booster
	// predictors has what gives the values and margins of each booster that has been asked for them.
	predictors map[*cgo.Booster]predictor

	// threads is how many goroutines a forest may use. forestTurn lets only one call at a time use them.
	threads    int
	forestTurn sync.Mutex
}

// Load reads a model file in UBJSON or JSON.
func Load(path string, options Options) (*Model, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := Parse(data, options)
	if err != nil {
		return nil, fault.Locate(err, path, 0)
	}
	return m, nil
}

// Parse decodes a model in UBJSON or JSON.
func Parse(data []byte, options Options) (*Model, error) {
	thread, err := cgo.NewThread(cgo.ThreadOptions{Threads: options.Threads})
	if err != nil {
		return nil, err
	}
	m := &Model{
		thread: thread, xgboostVersion: versionOf(data), threads: runtime.GOMAXPROCS(0),
		slices: map[scoring.Span]*cgo.Booster{}, predictors: map[*cgo.Booster]predictor{},
	}
	if options.Threads > 0 {
		m.threads = min(m.threads, options.Threads)
	}
	if err := m.read(data); err != nil {
		m.Close()
		return nil, fault.Input("cannot load the model: %v", err)
	}
	return m, nil
}

func (m *Model) read(data []byte) (err error) {
	if m.booster, m.config, err = m.thread.LoadBooster(data); err != nil {
		return err
	}
	if m.features, err = m.booster.Features(); err != nil {
		return err
	}
	if m.rounds, err = m.booster.Rounds(); err != nil {
		return err
	}
	m.annotation, err = annotation.Read(m.booster)
	return err
}

// Close frees the model. Its Scorers fail from then on.
func (m *Model) Close() { m.thread.Close() }

// Features returns the model's inputs. Those without a name are called f0, f1 and so on, as XGBoost calls them.
func (m *Model) Features() []cgo.Feature { return slices.Clone(m.features) }

// Classes returns the names of the classes, unless the label was simply their numbers. Of two, the second is the positive one.
func (m *Model) Classes() []string { return slices.Clone(m.annotation.Classes) }

// Rounds returns the number of boosting rounds in the model.
func (m *Model) Rounds() int { return m.rounds }

// Attr returns one of the model's attributes, such as best_iteration, or "" if it has none of that name.
func (m *Model) Attr(name string) (string, error) { return m.booster.Attr(name) }

// slice returns the booster of some rounds. It lives as long as the model.
func (m *Model) slice(rounds scoring.Span) (*cgo.Booster, error) {
	count := rounds.To - rounds.From
	if count == m.rounds {
		return m.booster, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.slices[rounds] == nil {
		slice, err := m.booster.Slice(rounds.From, rounds.To)
		if err != nil {
			return nil, fault.Input("this model cannot score with only %d of its rounds: %v", count, err)
		}
		m.slices[rounds] = slice
	}
	return m.slices[rounds], nil
}

// outputNames names each output by its class, target or quantile, or else by its number.
func (m *Model) outputNames() []string {
	n := m.config.Outputs
	if len(m.annotation.Classes) == n {
		return m.annotation.Classes
	}
	if len(m.annotation.Labels) == n {
		return m.annotation.Labels
	}
	names := make([]string, n)
	for i := range names {
		if len(m.config.Levels) == n {
			names[i] = fmt.Sprint(m.config.Levels[i])
		} else {
			names[i] = strconv.Itoa(i)
		}
	}
	return names
}
