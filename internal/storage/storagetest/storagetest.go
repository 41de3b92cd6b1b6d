// Package storagetest has a bucket in memory, for tests on the fake clock of testing/synctest.
// Its paths start with "memory://", and work only with a context from Server.Connect.
package storagetest

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/xgbrun/xgbrun/internal/storage"
)

func init() { storage.Register("memory://", store{}) }

// Server holds the objects. Its zero value is empty.
type Server struct {
	// IgnoresConditions makes PutIf a plain Put.
	IgnoresConditions bool

	mu      sync.Mutex
	objects map[string]string
}

// Request is one call of a storage.ObjectStore.
type Request struct {
	// Method is its name, such as "PutIf".
	Method, Path string
	// Serve carries the request out.
	Serve func() error
}

// Link is the way from one client to the server. It may delay a request, refuse it, or lose its answer.
type Link func(context.Context, Request) error

// Direct is a Link without faults.
func Direct(_ context.Context, r Request) error { return r.Serve() }

type clientKey struct{}

type client struct {
	server *Server
	link   Link
}

// Connect returns a context whose requests go to s through link.
func (s *Server) Connect(ctx context.Context, link Link) context.Context {
	return context.WithValue(ctx, clientKey{}, client{s, link})
}

// Objects returns the content of each object, by its path.
func (s *Server) Objects() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.objects)
}

func request(ctx context.Context, method, path string, serve func(*Server) error) error {
	c := ctx.Value(clientKey{}).(client)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.link(ctx, Request{Method: method, Path: path, Serve: func() error {
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		if c.server.objects == nil {
			c.server.objects = map[string]string{}
		}
		return serve(c.server)
	}})
}

// describe gives an object a version that depends only on its content, as S3 does.
func (s *Server) describe(path string) (storage.Object, error) {
	content, found := s.objects[path]
	if !found {
		return storage.Object{}, fs.ErrNotExist
	}
	return storage.Object{Path: path, Size: int64(len(content)), Version: fmt.Sprintf("%q", content)}, nil
}

type store struct{}

func (store) Stat(ctx context.Context, path string) (object storage.Object, err error) {
	err = request(ctx, "Stat", path, func(s *Server) (err error) {
		object, err = s.describe(path)
		return err
	})
	return object, err
}

func (store) List(ctx context.Context, prefix string) (objects []storage.Object, err error) {
	err = request(ctx, "List", prefix, func(s *Server) error {
		for _, path := range slices.Sorted(maps.Keys(s.objects)) {
			if object, err := s.describe(path); err == nil && strings.HasPrefix(path, prefix) {
				objects = append(objects, object)
			}
		}
		return nil
	})
	return objects, err
}

func (store) ReadAt(ctx context.Context, object storage.Object, p []byte, offset int64) error {
	return request(ctx, "ReadAt", object.Path, func(s *Server) error {
		current, err := s.describe(object.Path)
		if err != nil {
			return err
		}
		if current != object {
			return storage.ErrChanged
		}
		copy(p, s.objects[object.Path][offset:])
		return nil
	})
}

func (store) Put(ctx context.Context, path string, data *io.SectionReader) error {
	return request(ctx, "Put", path, func(s *Server) error {
		content, err := io.ReadAll(data)
		s.objects[path] = string(content)
		return err
	})
}

func (store) PutIf(ctx context.Context, path string, data []byte, replaces string) (version string, err error) {
	err = request(ctx, "PutIf", path, func(s *Server) error {
		if current, _ := s.describe(path); current.Version != replaces && !s.IgnoresConditions {
			return storage.ErrChanged
		}
		s.objects[path] = string(data)
		stored, err := s.describe(path)
		version = stored.Version
		return err
	})
	return version, err
}

func (store) CheckPut(ctx context.Context, path string) error {
	return request(ctx, "CheckPut", path, func(*Server) error { return nil })
}

func (store) Remove(ctx context.Context, path string) error {
	return request(ctx, "Remove", path, func(s *Server) error {
		delete(s.objects, path)
		return nil
	})
}
