package worker

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/partition"
)

// A program's store need only be a partition.Store. This file makes use of what files.Store can do beyond that.

// surveyingStore is a store that reads text files, and lets workers divide the describing of files, as files.Store does.
type surveyingStore interface {
	WithText(format partition.TextFormat, surveys map[string][]byte) partition.Store
	Survey(ctx context.Context, paths []string, part, parts int) map[string][]byte
}

// tableStore is a store that reads tables, as files.Store does.
type tableStore interface {
	WithChoice(choice table.Choice) partition.Store
	OpenWithOrigins(ctx context.Context, paths []string) (partition.Frame, []table.Origin, error)
}

func (w *worker) openFiles(set source, surveys map[string][]byte) (partition.Frame, []table.Origin, error) {
	store, err := w.withText(set.store, surveys)
	if err != nil {
		return nil, nil, err
	}
	ctx := w.session.Context()
	tables, ok := store.(tableStore)
	if !ok {
		frame, err := store.Open(ctx, set.Paths)
		return frame, []table.Origin{{Path: strings.Join(set.Paths, ", "), Partitions: len(frame)}}, err
	}
	frame, origins, err := tables.OpenWithOrigins(ctx, set.Paths)
	for path := range w.session.Order().TableVersions {
		key := table.Key(ctx, path)
		for i := range origins {
			if origins[i].Key == key {
				origins[i].NamedBy = append(origins[i].NamedBy, path)
			}
		}
	}
	return frame, origins, err
}

// choice returns what the job wants of its paths. resumed is as in the result.
func (w *worker) choice(resumed map[string]string) (c table.Choice, err error) {
	input := w.session.Order().Input
	c = table.Choice{Resumed: resumed, Versions: map[string]table.AsOf{}, AllColumns: input.AllowMissingColumns}
	if c.Where, _, err = input.Predicates(); err != nil {
		return c, err
	}
	for path, version := range input.TableVersions {
		if c.Versions[table.Key(w.session.Context(), path)], err = table.ParseAsOf(version); err != nil {
			return c, err
		}
	}
	c.AsOf, err = table.ParseAsOf(input.AsOf)
	return c, err
}

// withText tells a store that reads text files how they are written, and what other workers have found in them.
func (w *worker) withText(store partition.Store, surveys map[string][]byte) (partition.Store, error) {
	texts, ok := store.(surveyingStore)
	if !ok {
		return store, nil
	}
	format, err := w.textFormat()
	if err != nil {
		return nil, err
	}
	return texts.WithText(format, surveys), nil
}

// textFormat returns how the job's text files are written, and what means missing in any format.
func (w *worker) textFormat() (format partition.TextFormat, err error) {
	if encoded := w.session.Order().Text; encoded != nil {
		err = json.Unmarshal(encoded, &format)
	}
	return format, err
}

// store returns the program's store, set to the job's options and confined to the agent's data roots.
// resumed is as in table.Choice.
func (w *worker) store(resumed map[string]string) (partition.Store, error) {
	store, err := w.withText(w.config.Store, nil)
	if err != nil {
		return nil, err
	}
	if lister, ok := store.(interface {
		WithListing(plainFiles bool, warn func(string)) partition.Store
	}); ok {
		store = lister.WithListing(w.session.Order().PlainFiles, w.session.Warn)
	}
	if tables, ok := store.(tableStore); ok {
		choice, err := w.choice(resumed)
		if err != nil {
			return nil, err
		}
		store = tables.WithChoice(choice)
	}
	if w.slot.Confined {
		confinable, ok := store.(interface {
			Confine(roots []string) partition.Store
		})
		if !ok {
			return nil, fault.Failed("this worker cannot keep to its agent's data roots")
		}
		store = confinable.Confine(w.slot.Roots)
	}
	return store, nil
}

// noStore is the Store of a program that has none.
type noStore struct{}

var errNoStore = fault.Input("the workers' program cannot read or write files; give worker.Main a Store, such as files.Store{}")

func (noStore) Open(context.Context, []string) (partition.Frame, error) { return nil, errNoStore }

func (noStore) NewWriter(io.Writer, string, *arrow.Schema) (partition.Writer, error) {
	return nil, errNoStore
}
