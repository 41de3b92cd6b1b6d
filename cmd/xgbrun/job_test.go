package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xgbrun/xgbrun/job"
)

func TestAValidationSetIsNamedUnlessThatIsAPath(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, os.Mkdir("year=2024", 0o700))
	var got []job.Data
	for _, text := range []string{"plain", "test=a", "year=2024/part-0", "year=2023", "test=b=c", "folder/k=v"} {
		got = addValid(got, text)
	}
	want := []job.Data{
		{Paths: []string{"plain"}},
		{Name: "test", Paths: []string{"a", "b=c"}},
		{Paths: []string{"year=2024/part-0"}},
		{Name: "year", Paths: []string{"2023"}},
		{Paths: []string{"folder/k=v"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
