package storage

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage/cloud"
	"github.com/xgbrun/xgbrun/job"
)

// A folder in a bucket is locked by a lease: a small object that its holder keeps rewriting, each time on the condition
// that it is still the holder's own version. Whoever finds one watches it. If it changes, the holder lives. If it stays the
// same for leaseExpiry, the watcher replaces that very version. No time is stored, so no two clocks are ever compared.
const (
	leaseName    = "xgbrun.lock"
	leaseRenewal = 5 * time.Second
	leaseExpiry  = 20 * time.Second
	leasePoll    = time.Second
	// leaseTrust is how long after a renewal the holder writes without asking again. It is well within leaseExpiry.
	leaseTrust = 10 * time.Second
	// leaseReleaseWait bounds giving a lease back. One that stays only makes the next job wait.
	leaseReleaseWait = 5 * time.Second
)

// ErrLockLost is the error for writing to a folder whose lock another job has taken over.
var ErrLockLost = errors.New("this job has lost its lock on the folder, since another job took it over or " + leaseName +
	" was removed; it writes nothing more there")

// leaseRecord is the content of the object.
type leaseRecord struct {
	// ID tells holders apart, and Holder describes one to the user.
	ID     string `json:"id"`
	Holder string `json:"holder"`
	// Writes gives each renewal other bytes, and so another version.
	Writes int `json:"writes"`
	// Released stands for removing the object, where that is not allowed.
	Released bool `json:"released,omitempty"`
}

// lease is one job's claim to a folder.
type lease struct {
	store        ObjectStore
	folder, path string
	// lost ends when another job is found to have the lease.
	lost     context.Context
	markLost context.CancelFunc

	// turn holds a value while the fields below are in use. Unlike with a mutex, a wait for it can be given up.
	turn    chan struct{}
	record  leaseRecord
	version string
	// renewed is when the last write that succeeded began.
	renewed time.Time
}

// Lock takes the folder's lease. If the store will not keep one, it warns and goes on without.
func (b *bucket) Lock(ctx context.Context, folder string, emit func(job.Event)) (_ Backend, unlock func(), err error) {
	host, _ := os.Hostname() // It is only shown.
	l := &lease{
		store: b.store, folder: folder, path: b.Join(folder, leaseName), turn: make(chan struct{}, 1),
		record: leaseRecord{ID: rand.Text(), Holder: fmt.Sprintf("process %d on %s", os.Getpid(), host)},
	}
	l.lost, l.markLost = context.WithCancel(context.Background())
	err = l.acquire(ctx, emit)
	if err == nil {
		err = l.checkConditions(ctx)
		if err != nil {
			l.release(ctx)
		}
	}
	if errors.Is(err, errors.ErrUnsupported) || fault.IsInput(err) {
		message := fmt.Sprintf("nothing keeps a second job out of %s, since %s cannot be kept there: %v", folder, leaseName, Reason(err))
		emit(job.Event{Kind: job.EventWarning, Message: message})
		return b, func() {}, nil
	}
	if err != nil {
		return nil, nil, err
	}

	// A job that is stopped still writes its last checkpoint, so the lease outlives ctx.
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	go l.keepRenewing(renewing)
	return &bucket{scheme: b.scheme, store: leasedStore{ObjectStore: b.store, lease: l}}, func() {
		stop()
		l.release(ctx)
	}, nil
}

// acquire writes the lease once it is free or has expired, and fails with ErrLocked if its holder lives.
func (l *lease) acquire(ctx context.Context, emit func(job.Event)) error {
	found, version, err := l.read(ctx)
	if err == nil && !found.Released {
		emit(job.Event{Kind: job.EventNote, Message: fmt.Sprintf("%s is locked by %s; waiting up to %v to see whether that job still runs",
			l.folder, found.Holder, leaseExpiry)})
		version, err = l.awaitExpiry(ctx, version)
	}
	if err == nil {
		l.version = version
		err = l.write(ctx)
	}
	if errors.Is(err, ErrChanged) {
		return ErrLocked
	}
	return err
}

// awaitExpiry watches another job's lease, and returns the version to replace. It fails with ErrChanged if that is renewed.
func (l *lease) awaitExpiry(ctx context.Context, watched string) (version string, err error) {
	for range leaseExpiry / leasePoll {
		select {
		case <-time.After(leasePoll):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
		found, version, err := l.read(ctx)
		if err != nil || found.Released {
			return version, err
		}
		if version != watched {
			return "", ErrChanged
		}
	}
	return watched, nil
}

// read returns the stored lease. None at all reads as one that is released and has no version.
func (l *lease) read(ctx context.Context) (_ leaseRecord, version string, err error) {
	object, err := l.store.Stat(ctx, l.path)
	data := make([]byte, object.Size)
	if err == nil {
		err = l.store.ReadAt(ctx, object, data, 0)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return leaseRecord{Released: true}, "", nil
	}
	record := leaseRecord{Holder: "an unknown job"}
	_ = json.Unmarshal(data, &record) // A damaged lease expires like any other.
	return record, object.Version, err
}

// write stores the record in place of l.version. It fails with ErrChanged if another job has written since.
func (l *lease) write(ctx context.Context) error {
	began := time.Now()
	version, err := l.put(ctx, l.version)
	for errors.Is(err, ErrChanged) {
		// A request of this job's, this one or an earlier one, may have been carried out although its answer was lost.
		found, current, readErr := l.read(ctx)
		if readErr != nil {
			return readErr
		}
		switch {
		case current == l.version && current != "":
			return cloud.ErrNoConditions // The server has refused a condition that holds.
		case found.ID != l.record.ID:
			return ErrChanged
		case found == l.record:
			version, err = current, nil
		default:
			l.version = current
			version, err = l.put(ctx, current)
		}
	}
	if err != nil {
		return err
	}
	l.version = version
	l.renewed = began
	return nil
}

func (l *lease) put(ctx context.Context, replaces string) (version string, err error) {
	l.record.Writes++
	data, err := json.Marshal(l.record)
	if err != nil {
		return "", err
	}
	return l.store.PutIf(ctx, l.path, data, replaces)
}

// checkConditions tries each kind of write that must be refused, since some servers ignore the condition.
func (l *lease) checkConditions(ctx context.Context) error {
	outdated := l.version
	if err := l.write(ctx); err != nil {
		if errors.Is(err, ErrChanged) {
			return ErrLocked
		}
		return err
	}
	for _, replaces := range []string{"", outdated} {
		_, err := l.put(ctx, replaces)
		if err == nil {
			return cloud.ErrNoConditions
		}
		if !errors.Is(err, ErrChanged) {
			return err
		}
	}
	return nil
}

func (l *lease) keepRenewing(ctx context.Context) {
	ticker := time.NewTicker(leaseRenewal)
	defer ticker.Stop()
	for l.lost.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		// One request that hangs must not let the lease expire. After a failure, the next tick tries again.
		limited, cancel := context.WithTimeout(ctx, leaseRenewal)
		_ = l.renewIfOlder(limited, 0)
		cancel()
	}
}

// renewIfOlder makes sure that the lease was this job's no longer ago than age.
func (l *lease) renewIfOlder(ctx context.Context, age time.Duration) error {
	if err := l.takeTurn(ctx); err != nil {
		return err
	}
	defer l.endTurn()
	if l.lost.Err() != nil {
		return ErrLockLost
	}
	// The monotonic clock stands still while a machine is suspended. The wall clock, which Round(0) leaves, does not.
	if max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) < age {
		return nil
	}
	err := l.write(ctx)
	if errors.Is(err, ErrChanged) {
		l.markLost()
		return ErrLockLost
	}
	return err
}

// release frees the lease if it is still this job's, even if ctx has ended.
func (l *lease) release(ctx context.Context) {
	tidy(ctx, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseReleaseWait)
		defer cancel()
		if l.renewIfOlder(ctx, leaseTrust) != nil || l.takeTurn(ctx) != nil {
			return
		}
		defer l.endTurn()
		defer l.markLost()
		if l.store.Remove(ctx, l.path) != nil {
			l.record.Released = true
			_ = l.write(ctx) // If this fails too, the lease expires.
		}
	})
}

func (l *lease) takeTurn(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *lease) endTurn() { <-l.turn }

// whileHeld runs change only if the lease is held, and cancels it if the lease is lost meanwhile.
func (l *lease) whileHeld(ctx context.Context, change func(context.Context) error) error {
	if err := l.renewIfOlder(ctx, leaseTrust); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.lost, cancel)()
	err := change(ctx)
	if err != nil && l.lost.Err() != nil {
		return ErrLockLost
	}
	return err
}

// leasedStore is an ObjectStore that changes nothing once a lease is lost.
type leasedStore struct {
	ObjectStore
	lease *lease
}

func (s leasedStore) Put(ctx context.Context, path string, data *io.SectionReader) error {
	return s.lease.whileHeld(ctx, func(ctx context.Context) error { return s.ObjectStore.Put(ctx, path, data) })
}

func (s leasedStore) Remove(ctx context.Context, path string) error {
	return s.lease.whileHeld(ctx, func(ctx context.Context) error { return s.ObjectStore.Remove(ctx, path) })
}
