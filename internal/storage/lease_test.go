package storage_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/storage/storagetest"
	"github.com/xgbrun/xgbrun/job"
)

const folder = "memory://b/kept"

// claim is a job that has tried to lock the folder.
type claim struct {
	storage.Backend
	ctx    context.Context
	unlock func()
	err    error
	waited time.Duration
	said   string
}

func lock(ctx context.Context) *claim {
	c := &claim{ctx: ctx}
	start := time.Now()
	c.Backend, c.unlock, c.err = storage.For(folder).Lock(ctx, folder, func(e job.Event) { c.said += string(e.Kind) + ": " + e.Message })
	c.waited = time.Since(start)
	return c
}

func (c *claim) expectHeld(t *testing.T, waited time.Duration, said string) *claim {
	t.Helper()
	if c.err != nil || c.waited != waited || !strings.Contains(c.said, said) || (said == "" && c.said != "") {
		t.Fatalf("got %v after %v, having said %q", c.err, c.waited, c.said)
	}
	return c
}

func (c *claim) write(name string) error { return c.Write(c.ctx, folder+"/"+name, []byte("trees")) }

// onFakeClock runs a test with a server, and a context that reaches it without faults.
func onFakeClock(t *testing.T, test func(*testing.T, *storagetest.Server, context.Context)) {
	synctest.Test(t, func(t *testing.T) {
		server := &storagetest.Server{}
		test(t, server, server.Connect(t.Context(), storagetest.Direct))
	})
}

// cuttable returns a link on which requests hang while cut is set.
func cuttable(cut *atomic.Bool) storagetest.Link {
	return func(ctx context.Context, r storagetest.Request) error {
		if cut.Load() {
			<-ctx.Done()
			return ctx.Err()
		}
		return r.Serve()
	}
}

func TestALeaseKeepsOthersOutUntilItIsReleased(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, direct context.Context) {
		ctx, stop := context.WithCancel(direct)
		first := lock(ctx).expectHeld(t, 0, "")
		stop() // A job that is stopped still needs the folder for its last checkpoint.
		time.Sleep(time.Hour)
		if second := lock(direct); !errors.Is(second.err, storage.ErrLocked) || second.waited > 6*time.Second {
			t.Errorf("the second job got %v after %v", second.err, second.waited)
		}
		first.unlock()
		if left := server.Objects(); len(left) > 0 {
			t.Errorf("it has left %v", left)
		}
		lock(direct).expectHeld(t, 0, "").unlock()
	})
}

func TestAHolderThatWasAwayTooLongChangesNothingMore(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, direct context.Context) {
		var cut atomic.Bool
		first := lock(server.Connect(t.Context(), cuttable(&cut))).expectHeld(t, 0, "")
		cut.Store(true)
		upload := make(chan error, 1)
		go func() { upload <- first.write("begun") }()
		second := lock(direct).expectHeld(t, 20*time.Second, "waiting up to 20s")
		defer second.unlock()
		cut.Store(false)

		if err := second.write("a"); err != nil {
			t.Fatal(err)
		}
		for _, err := range []error{first.write("b"), first.Remove(first.ctx, folder+"/a"), <-upload} {
			if !errors.Is(err, storage.ErrLockLost) {
				t.Errorf("the first job got %v", err)
			}
		}
		first.unlock()
		if left := server.Objects(); len(left) != 2 || left[folder+"/a"] == "" || left[folder+"/xgbrun.lock"] == "" {
			t.Errorf("the folder has %v", left)
		}
	})
}

func TestALeaseThatNobodyTookSurvivesAnOutage(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, _ context.Context) {
		var cut atomic.Bool
		holder := lock(server.Connect(t.Context(), cuttable(&cut))).expectHeld(t, 0, "")
		defer holder.unlock()
		cut.Store(true)
		time.Sleep(time.Hour)
		cut.Store(false)
		if err := holder.write("a"); err != nil {
			t.Error(err)
		}
	})
}

func TestALostAnswerDoesNotCostTheLease(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, _ context.Context) {
		twice := func(_ context.Context, r storagetest.Request) error { // as when a client repeats a request
			if r.Method == "PutIf" && time.Now().Second() == 5 {
				_ = r.Serve()
			}
			return r.Serve()
		}
		holder := lock(server.Connect(t.Context(), twice)).expectHeld(t, 0, "")
		defer holder.unlock()
		time.Sleep(30 * time.Second)
		if err := holder.write("a"); err != nil {
			t.Error(err)
		}
	})
}

func refusing(method string, err error) storagetest.Link {
	return func(_ context.Context, r storagetest.Request) error {
		if r.Method == method {
			return err
		}
		return r.Serve()
	}
}

func TestALeaseIsReleasedWithoutThePermissionToDelete(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, _ context.Context) {
		for range 2 {
			lock(server.Connect(t.Context(), refusing("Remove", fault.Input("denied")))).expectHeld(t, 0, "").unlock()
		}
	})
}

func TestAStoreThatCannotKeepALeaseIsUsedWithAWarning(t *testing.T) {
	for _, link := range []storagetest.Link{
		storagetest.Direct, refusing("PutIf", errors.ErrUnsupported), refusing("PutIf", fault.Input("denied")),
	} {
		onFakeClock(t, func(t *testing.T, server *storagetest.Server, _ context.Context) {
			server.IgnoresConditions = true
			holder := lock(server.Connect(t.Context(), link)).expectHeld(t, 0, "warning: nothing keeps a second job out")
			defer holder.unlock()
			if err := holder.write("a"); err != nil || len(server.Objects()) != 1 {
				t.Errorf("got %v, and the objects %v", err, server.Objects())
			}
		})
	}
}

func TestAStoreThatIsDownIsNoReasonToGoWithoutALease(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, _ context.Context) {
		down := fault.Failed("down")
		if c := lock(server.Connect(t.Context(), refusing("PutIf", down))); !errors.Is(c.err, down) {
			t.Errorf("got %v", c.err)
		}
	})
}

func TestStoppingWaitsNeitherForALeaseNorForADeadServer(t *testing.T) {
	onFakeClock(t, func(t *testing.T, server *storagetest.Server, direct context.Context) {
		var cut atomic.Bool
		ctx, stop := context.WithCancel(server.Connect(t.Context(), cuttable(&cut)))
		holder := lock(ctx).expectHeld(t, 0, "")
		cut.Store(true)
		stop()
		start := time.Now()
		holder.unlock()
		if took := time.Since(start); took != time.Second {
			t.Errorf("unlocking took %v", took)
		}

		ctx, cancel := context.WithTimeout(direct, 7*time.Second)
		defer cancel()
		if c := lock(ctx); !errors.Is(c.err, context.DeadlineExceeded) || c.waited != 7*time.Second {
			t.Errorf("got %v after %v", c.err, c.waited)
		}
	})
}
