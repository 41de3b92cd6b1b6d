package storage

import (
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/xgbrun/xgbrun/internal/fault"
)

func TestRefindGivesTheFilesThatWereFoundAsTheyAreNow(t *testing.T) {
	for _, path := range []string{"/d", "/d/", "/d/*.csv", "/d/b.csv"} {
		eachBackend(t, func(t *testing.T, folder string) {
			fill(t, folder, "d/b.csv")
			earlier := findOne(t, folder+path)
			fill(t, folder, "d/a.csv")
			succeed(t, write(t, earlier.Path, "other contents"))

			now, err := Refind(t.Context(), []Match{{Path: earlier.Path, Base: earlier.Base, Named: earlier.Named}}, Search{})
			succeed(t, err)
			if m := now[0]; len(now) != 1 || m.Path != earlier.Path || m.Base != earlier.Base || m.Named != earlier.Named {
				t.Errorf("%s gave %+v after %+v", path, now, earlier)
			}
			reader, err := now[0].Open(t.Context())
			succeed(t, err)
			defer reader.Close()
			expectRange(t, reader, 0, "other contents")

			succeed(t, For(folder).Remove(t.Context(), earlier.Path))
			_, err = Refind(t.Context(), now, Search{})
			if !fault.IsInput(err) || !errors.Is(err, fs.ErrNotExist) || fault.From(err).File != earlier.Path {
				t.Errorf("%s gave %v for a file that is gone", path, err)
			}
		})
	}
}

func TestRefindStaysUnderTheRoots(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "root/a", "other/a")
		for _, path := range []string{"/other/a", "/other/absent"} {
			earlier := []Match{{Path: folder + path, Base: folder}}
			_, err := Refind(t.Context(), earlier, Search{Confined: true, Roots: []string{folder + "/root"}})
			if !fault.IsInput(err) || !strings.Contains(err.Error(), "outside the agent's data roots") {
				t.Errorf("%s gave %v", path, err)
			}
		}
	})
}

func TestRefindListsAFolderOfABucketOnce(t *testing.T) {
	objects := map[string]string{"d/a": "1", "d/b": "2", "d/sub/c": "3"}
	var requests atomic.Int64
	server.reset(objects, func(http.ResponseWriter, *http.Request) bool {
		requests.Add(1)
		return false
	})
	earlier, err := Find(t.Context(), "s3://b/d/", Search{})
	succeed(t, err)
	pages := requests.Swap(0)
	if now, err := Refind(t.Context(), earlier, Search{}); err != nil || len(now) != 3 || requests.Load() != pages {
		t.Errorf("got %d files with %d requests, and %v", len(now), requests.Load(), err)
	}
}
