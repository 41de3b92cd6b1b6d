package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/cobra"

	"github.com/xgbrun/xgbrun/job"
)

// awkward is text that a shell or a flag parser might take for something else.
const awkward = "-a 'b' \"c\" $(d) `e` \\n %s * = \né"

// fill gives a value, and all that it contains, something other than zero. It leaves out what a job file cannot hold.
func fill(t *testing.T, value reflect.Value) {
	switch value.Kind() {
	case reflect.String:
		value.SetString(awkward)
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(1234)
	case reflect.Float64:
		value.SetFloat(1.0 / 3e7)
	case reflect.Pointer: // A pointer to zero is not the default.
		value.Set(reflect.New(value.Type().Elem()))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fill(t, value.Index(0))
		fill(t, value.Index(1))
	case reflect.Map:
		item := reflect.New(value.Type().Elem()).Elem()
		fill(t, item)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf(awkward), item)
	case reflect.Interface:
		value.Set(reflect.ValueOf(awkward))
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.Tag.Get("json") != "-" {
				fill(t, inner)
			}
		}
	default:
		t.Fatalf("cannot fill a %s", value.Type())
	}
}

// throughShell returns the job that train finds in the command for j, after a shell has read that.
func throughShell(t *testing.T, j job.Job) job.Job {
	t.Helper()
	t.Chdir(t.TempDir())
	line, err := shellCommand("record", j)
	succeed(t, err)
	const record = `record() { cat > job.json; printf '%s\0' "$@"; }; `
	out, err := exec.Command("sh", "-c", record+line).Output()
	succeed(t, err)
	out = bytes.Replace(out, []byte("/dev/stdin"), []byte("job.json"), 1)
	arguments := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")

	oldArgs := os.Args
	defer func() { os.Args = oldArgs }()
	os.Args = append([]string{"xgbrun"}, arguments...)
	var got job.Job
	cmd := &cobra.Command{RunE: func(*cobra.Command, []string) error { return nil }}
	addTrainFlags(cmd, &got, new(string))
	cmd.SetArgs(arguments[1:])
	succeed(t, cmd.Execute())
	return got
}

func TestTheTrainCommandForgetsNoFieldOfAJob(t *testing.T) {
	var j job.Job
	fill(t, reflect.ValueOf(&j).Elem())
	j.Params = job.Params{"eta": "0.1", "monotone_constraints": `{"a b": 1}`, "eval_metric": []string{"auc", "logloss"}}
	j.Valid = []job.Data{{Name: "old", Paths: []string{"a", awkward[:20]}}, {Name: "new", Paths: []string{"c=d"}}}
	j.TableVersions["other"] = "7"
	// These flags would replace the keys in the job file, and no job that has run holds both.
	j.AsOf, j.Cluster.Hosts = "", nil

	want := j
	want.Missing, want.Text.Missing = []string{awkward, awkward, awkward, awkward}, nil
	if diff := cmp.Diff(want, throughShell(t, j), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	// A new field that shows up here works, but the command would be easier to read if it had the flag of its key.
	_, rest := trainArguments(j)
	withoutFlag := job.Job{
		Data: job.Data{Name: awkward}, TableVersions: j.TableVersions, CustomObjective: awkward, CustomMetrics: j.CustomMetrics,
		Cluster: job.Cluster{Ports: j.Cluster.Ports},
	}
	if diff := cmp.Diff(withoutFlag, rest); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatAFlagWouldChangeGoesIntoAJobFile(t *testing.T) {
	j := job.Job{Valid: []job.Data{{Name: "last month", Paths: []string{"a"}}}, Params: job.Params{"eta": " 0.1"}, Rounds: 3}
	want, _ := json.Marshal(j)
	got := throughShell(t, j)
	got.Sketch, got.CheckpointEvery, got.Cluster = "", 0, job.Cluster{}
	if text, _ := json.Marshal(got); !bytes.Equal(text, want) {
		t.Errorf("got %s, want %s", text, want)
	}
}

func TestTheTrainCommandOfAUsualJobIsPlain(t *testing.T) {
	got, err := shellCommand("xgbrun", job.Job{
		Data: job.Data{Paths: []string{"/lake/orders"}}, Labels: []string{"y"}, Where: "day > 3", Rounds: 40, Model: "/m.ubj",
		Valid:  []job.Data{{Name: "valid", Paths: []string{"/june"}}},
		Params: job.Params{"learning_rate": 0.1, "max_depth": 4.0}, Sketch: job.SketchGlobal,
		TableVersions: map[string]string{"/lake/orders": "17"},
	})
	const want = "xgbrun train --data /lake/orders --label y --valid /june --where 'day > 3' --as-of 17 --rounds 40 " +
		"-p eta=0.1 -p max_depth=4 --model /m.ubj"
	if err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}
