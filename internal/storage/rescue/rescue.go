// Package rescue saves a file that took hours to make: at its path if that can be done, and otherwise anywhere.
package rescue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

const (
	// retryTime is how long a path that fails is tried again. A single write gets as long, and a second more for each MiB.
	retryTime    = 30 * time.Second
	firstPause   = time.Second
	longestPause = 8 * time.Second

	// headStart is how long one place is tried alone before the next is tried beside it.
	headStart = 10 * time.Second

	// Once the job is stopped, all must be over in stoppedTime, and a second more for each stoppedRate bytes.
	// Three places that hang then still leave the fourth time.
	stoppedTime      = 4 * time.Second
	stoppedRate      = 20 << 20
	stoppedHeadStart = 700 * time.Millisecond
)

// Model is a finished model that is to be saved.
type Model struct {
	Path string
	Data []byte
	// Checkpoints is the job's checkpoint folder, or empty.
	Checkpoints string
	// Warn tells the user of trouble while it can still be mended. It is not called after Save has returned.
	Warn func(message string)
}

// outcome is how the writing to one place has ended.
type outcome struct {
	path string
	err  error
}

// Save writes the model to its path. If that keeps failing or hangs, it saves it in the checkpoint folder, the working
// folder or the temporary folder, and returns an error that says where. The end of ctx only makes it hurry.
func (m Model) Save(ctx context.Context) error {
	var writers sync.WaitGroup
	defer writers.Wait() // They remove what they have begun.
	writing, stop := m.outlive(ctx)
	defer stop()

	places := m.places()
	outcomes := make(chan outcome, 1+len(places))
	writers.Go(func() { outcomes <- outcome{m.Path, m.writeWithRetries(writing, ctx.Done())} })
	running := 1

	// spare is a copy in another place. Making one does not end the write to the model's own path.
	var spare string
	ownFailed := false
	var reason string
	var failures []string
	stopped := ctx.Done()
	var tryNext <-chan time.Time // nil while the model's own path is the only one to try
	for running > 0 || len(places) > 0 {
		select {
		case <-stopped:
			stopped = nil
			tryNext = time.After(m.headStart(ctx))
		case <-tryNext:
			if len(places) == 0 || spare != "" {
				continue
			}
			write := places[0]
			places = places[1:]
			writers.Go(func() { outcomes <- write(writing) })
			running++
			tryNext = time.After(m.headStart(ctx))
		case o := <-outcomes:
			running--
			switch {
			case o.err == nil && o.path == m.Path:
				if spare != "" {
					_ = storage.For(spare).Remove(writing, spare) // A copy too many does no harm.
				}
				return nil
			case o.err == nil:
				spare = cmp.Or(spare, o.path)
			case o.path == m.Path:
				reason, ownFailed = explain(o.path, o.err), true
			default:
				failures = append(failures, fmt.Sprintf("as %s (%s)", o.path, explain(o.path, o.err)))
			}
			if ownFailed && spare != "" {
				m.Warn("saved the model as " + spare + " instead")
				return fault.Failed("cannot save the model as %s (%s), so it is saved as %s", m.Path, reason, spare)
			}
			tryNext = time.After(0)
		}
	}
	return fault.Failed("cannot save the model as %s (%s), nor %s", m.Path, reason, strings.Join(failures, ", nor "))
}

// outlive returns a context that ends some time after ctx does.
func (m Model) outlive(ctx context.Context) (_ context.Context, stop func()) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	limit := stoppedTime + time.Duration(len(m.Data)/stoppedRate)*time.Second
	stopWatching := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(limit):
			cancel(fmt.Errorf("the write had not finished %v after the job was stopped", limit))
		case <-longer.Done():
		}
	})
	return longer, func() {
		stopWatching()
		cancel(nil)
	}
}

func (m Model) headStart(ctx context.Context) time.Duration {
	if ctx.Err() != nil {
		return stoppedHeadStart * time.Duration(1+len(m.Data)/(5*stoppedRate))
	}
	return headStart
}

// writeWithRetries tries the model's own path for retryTime, or until hurry is closed.
func (m Model) writeWithRetries(ctx context.Context, hurry <-chan struct{}) error {
	deadline := time.Now().Add(retryTime)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := m.write(ctx, m.Path)
		left := time.Until(deadline)
		if err == nil || left <= 0 {
			return err
		}
		select {
		case <-hurry:
			return err
		default:
		}
		if pause == firstPause {
			m.Warn(fmt.Sprintf("cannot save the model as %s (%s); trying again for %v, and then elsewhere",
				m.Path, explain(m.Path, err), left.Round(time.Second)))
		}
		select {
		case <-time.After(min(pause, left)):
		case <-hurry:
			return err
		}
	}
}

// limit bounds one write.
func (m Model) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := retryTime + time.Duration(len(m.Data)>>20)*time.Second
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the write did not finish in %v", limit))
}

func (m Model) write(ctx context.Context, path string) error {
	ctx, cancel := m.limit(ctx)
	defer cancel()
	err := storage.Write(ctx, path, m.Data)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// places returns a function for each other place, best first, that writes the model there.
func (m Model) places() (places []func(context.Context) outcome) {
	// Fifty random bits make a name that no other file has.
	extension := filepath.Ext(m.Path)
	name := strings.TrimSuffix(filepath.Base(m.Path), extension) + "-rescued-" + strings.ToLower(rand.Text()[:10]) + extension
	inFolder := func(ctx context.Context, folder string) outcome {
		path := storage.For(folder).Join(folder, name)
		if absolute, err := storage.Await(ctx, func() (string, error) { return storage.Abs(path) }); err == nil {
			path = absolute
		}
		return outcome{path, m.write(ctx, path)}
	}
	for _, folder := range []string{m.Checkpoints, "."} {
		if folder != "" {
			places = append(places, func(ctx context.Context) outcome {
				ctx, cancel := m.limit(ctx)
				defer cancel()
				return inFolder(ctx, folder)
			})
		}
	}
	return append(places, func(ctx context.Context) outcome {
		ctx, cancel := m.limit(ctx)
		defer cancel()
		// Other users share the temporary folder, so the model gets a private one in it.
		folder, err := storage.Await(ctx, func() (string, error) { return os.MkdirTemp("", "xgbrun-model-") })
		if err != nil {
			return outcome{filepath.Join(os.TempDir(), name), err}
		}
		return inFolder(ctx, folder)
	})
}

// explain words an error without the path, which the message has already.
func explain(path string, err error) string {
	text := strings.TrimPrefix(storage.Reason(err).Error(), "writing ")
	return strings.TrimPrefix(text, path+": ")
}
