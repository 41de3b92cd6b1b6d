package keeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/modelfile/forest/foresttest"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/checkpoint"
	"github.com/xgbrun/xgbrun/internal/train/metric"
	"github.com/xgbrun/xgbrun/job"
)

// trainer feeds a keeper, and records what its stores get and what it says. Whole jobs are in the simulation.
type trainer struct {
	*Keeper
	t      *testing.T
	rounds int

	mu  sync.Mutex
	log []string
}

func newTrainer(t *testing.T) *trainer {
	tr := &trainer{t: t}
	tr.Keeper = New(t.Context(), time.Minute, func(e job.Event) {
		if e.Kind == job.EventWarning {
			tr.note(e.Message)
		}
	})
	return tr
}

func (tr *trainer) note(line string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.log = append(tr.log, line)
}

// store returns one whose writes take a second, and then end as answer says.
func (tr *trainer) store(name string, answer func(context.Context) error) Store {
	return Store{Name: name, Save: func(ctx context.Context, s checkpoint.Snapshot) error {
		time.Sleep(time.Second)
		err := answer(ctx)
		if err == nil {
			tr.note(fmt.Sprint(name, " ", len(s.History)))
		}
		return err
	}}
}

func works(context.Context) error { return nil }

// train adds rounds of two seconds each, and closes the keeper.
func (tr *trainer) train(rounds int, stores ...Store) (stored int) {
	if err := tr.Open(nil, stores...); err != nil {
		tr.t.Fatal(err)
	}
	for range rounds {
		time.Sleep(2*time.Second + time.Millisecond)
		tr.rounds++
		err := tr.Add(protocol.Rounds{
			Metrics: []job.Metrics{nil}, Trees: foresttest.Model(strings.Repeat("x", 1000)),
			Standing: protocol.Standing{Stopping: metric.Stopping{Rounds: tr.rounds, Best: tr.rounds}},
		})
		if err != nil {
			tr.t.Fatal(err)
		}
	}
	time.Sleep(3 * time.Second / 2)
	return tr.Close()
}

func (tr *trainer) expect(want ...string) {
	tr.t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if !slices.Equal(tr.log, want) {
		tr.t.Errorf("got %q, want %q", tr.log, want)
	}
}

func TestAStoreThatHangsDoesNotHoldUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrainer(t)
		hangs := func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		if stored := tr.train(5, tr.store("folder", hangs), tr.store("host", works)); stored != 0 {
			t.Errorf("round %d is said to be in the folder", stored)
		}
		tr.expect("host 1", "host 5", "the checkpoint of round 5 was not saved: writing to folder took too long")
	})
}

func TestAStoreThatFailsIsTriedAgainWithoutANewRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrainer(t)
		problem := errors.New("it is full")
		failsOnce := func(context.Context) (err error) {
			err, problem = problem, nil
			return err
		}
		if stored := tr.train(1, tr.store("folder", failsOnce)); stored != 1 {
			t.Errorf("round %d is said to be in the folder", stored)
		}
		tr.expect("the checkpoint of round 1 is kept only in memory: it is full", "folder 1")
	})
}

func TestNewTreesThatPileUpCutThePauseShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTrainer(t)
		folder := tr.store("folder", works)
		folder.Backlog = 3000
		tr.train(8, folder)
		tr.expect("folder 1", "folder 4", "folder 7", "folder 8")
	})
}
