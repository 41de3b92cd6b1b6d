package storage

import (
	"net/http"
	"strings"
	"testing"
)

// found returns the paths below a folder that a path in it stands for, or the error.
func found(t *testing.T, folder, path string, search Search) string {
	matches, err := Find(t.Context(), folder+"/"+path, search)
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, m := range matches {
		names = append(names, strings.TrimPrefix(m.Path, folder+"/"))
	}
	return strings.Join(names, " ")
}

func TestAPathIsAGlobOnlyIfNothingHasThatName(t *testing.T) {
	eachBackend(t, func(t *testing.T, folder string) {
		fill(t, folder, "a[1].csv", "a1.csv", "a2.csv", "a*", "a?.csv", "a{1,2}.csv", "open[", "run[1]/p.csv", "run1/q.csv")
		for path, want := range map[string]string{
			"a[1].csv":       "a[1].csv",
			"a*":             "a*",
			"a?.csv":         "a?.csv",
			"a{1,2}.csv":     "a{1,2}.csv",
			"open[":          "open[",
			"run[1]":         "run[1]/p.csv",
			"run[1]/":        "run[1]/p.csv",
			"run[1]/p.csv":   "run[1]/p.csv",
			`run\[1\]/*.csv`: "run[1]/p.csv",
			"a[12].csv":      "a1.csv a2.csv",
			"run[0-9]":       "run1/q.csv",
			"a[3].csv":       "no file matches",
		} {
			if got := found(t, folder, path, Search{}); got != want {
				t.Errorf("%s gave %q, want %q", path, got, want)
			}
		}
	})
}

func TestAGlobDoesNotLeaveARootWhoseNameIsAPattern(t *testing.T) {
	server.reset(map[string]string{"run[1]/p.csv": "1", "run1/q.csv": "2"}, nil)
	search := Search{Confined: true, Roots: []string{"s3://b/run[1]"}}
	for path, want := range map[string]string{"run[1]": "run[1]/p.csv", "run[1]/q.csv": "no file matches"} {
		if got := found(t, "s3://b", path, search); got != want {
			t.Errorf("%s gave %q, want %q", path, got, want)
		}
	}
}

func TestAGlobNeedsNoPermissionForAKeyOfItsOwnName(t *testing.T) {
	server.reset(map[string]string{"d/p.csv": "1"}, func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Get("prefix") != "d/" && refuse(w, http.StatusForbidden, "AccessDenied")
	})
	if got := found(t, "s3://b", "d/*.csv", Search{}); got != "d/p.csv" {
		t.Errorf("got %q", got)
	}
}
