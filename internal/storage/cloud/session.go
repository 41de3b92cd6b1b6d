package cloud

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// firstBackoff is the pause before the first retry. Each further one is twice as long. Together they outlast the second
// for which Google refuses another write to an object.
const firstBackoff = 250 * time.Millisecond

// Session holds a process's clients of one cloud, and runs requests with them. It is safe for concurrent use.
// S3 has one of its own, since its SDK retries by itself.
type Session[Client any] struct {
	limits  Limits
	connect func(ctx context.Context, path string) (*Client, error)
	// placeOf returns the same for all paths that one client serves.
	placeOf func(path string) string

	// turn guards clients. Unlike with a mutex, a wait for it can be given up.
	turn    *semaphore.Weighted
	clients map[string]*Client
}

// NewSession returns a session that calls connect on the first use of each place. That reads the machine's settings and
// gets credentials, so a job that does not use the cloud does neither.
func NewSession[Client any](
	limits Limits, placeOf func(path string) string, connect func(ctx context.Context, path string) (*Client, error),
) *Session[Client] {
	return &Session[Client]{
		limits: limits, connect: connect, placeOf: placeOf,
		turn: semaphore.NewWeighted(1), clients: map[string]*Client{},
	}
}

// Call runs a request about a path. It runs it again after an error that is Temporary, up to Attempts times, and
// once with a new client after BadCredentials.
func (s *Session[Client]) Call(ctx context.Context, path string, request func(*Client) error) error {
	renewed := false
	for attempt := 1; ; attempt++ {
		client, err := s.client(ctx, path, nil)
		if err == nil {
			err = request(client)
		}
		if errors.Is(err, errCredentials) && !renewed {
			renewed = true
			// If there are no other credentials, the refusal is what the user needs to see.
			if fresh, connectErr := s.client(ctx, path, client); connectErr == nil {
				err = request(fresh)
			}
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fault.Cancelled(ctx)
		}
		if !errors.Is(err, errTemporary) || attempt == Attempts {
			return err
		}
		backoff := min(firstBackoff<<(attempt-1), s.limits.MaxBackoff)
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)): // Workers that failed together do not come back together.
		case <-ctx.Done():
			return fault.Cancelled(ctx)
		}
	}
}

// client returns the client for a path. It makes a new one if there is none yet, or only the one that has failed.
func (s *Session[Client]) client(ctx context.Context, path string, failed *Client) (*Client, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turn.Release(1)
	place := s.placeOf(path)
	if client := s.clients[place]; client != nil && client != failed {
		return client, nil
	}
	client, err := s.connect(ctx, path)
	if err != nil {
		return nil, err
	}
	s.clients[place] = client
	return client, nil
}
