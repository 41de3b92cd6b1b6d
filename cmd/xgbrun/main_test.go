package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/partition/files"
	"github.com/xgbrun/xgbrun/worker"
)

// The test binary is its own worker.
func TestMain(m *testing.M) {
	worker.Main(worker.Config{Store: files.Store{}})
	os.Exit(m.Run())
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// printed is what a command wrote.
type printed struct{ stdout, stderr string }

// runCommand runs a command line in this process, and checks its exit code. Spaces separate the arguments.
func runCommand(t *testing.T, code int, line string) printed {
	t.Helper()
	return runArguments(t, code, strings.Fields(line)...)
}

func runArguments(t *testing.T, code int, arguments ...string) printed {
	t.Helper()
	folder := t.TempDir()
	stdout, err := os.Create(filepath.Join(folder, "stdout"))
	succeed(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(folder, "stderr"))
	succeed(t, err)
	defer stderr.Close()

	oldArgs, oldStdout, oldStderr := os.Args, os.Stdout, os.Stderr
	os.Args, os.Stdout, os.Stderr = append([]string{"xgbrun"}, arguments...), stdout, stderr
	got := execute()
	os.Args, os.Stdout, os.Stderr = oldArgs, oldStdout, oldStderr

	out := printed{readFile(t, stdout.Name()), readFile(t, stderr.Name())}
	if got != code {
		t.Fatalf("%q ended with %d, not %d:\n%s", arguments, got, code, out.stderr)
	}
	return out
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	succeed(t, err)
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	succeed(t, os.WriteFile(path, []byte(text), 0o600))
}

// enterFolderWithData changes to a new folder that holds only data.csv, of 101 rows.
func enterFolderWithData(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("OMP_WAIT_POLICY", "passive") // Spinning threads are slow on a busy machine.
	var text strings.Builder
	text.WriteString("id,a,city,w,y\n")
	for i := range 101 {
		fmt.Fprintf(&text, "%d,%d.5,city %d,1,%d\n", i, i%7, i%3, (i%7+i%3)/5)
	}
	writeFile(t, "data.csv", text.String())
}

func decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	succeed(t, json.Unmarshal([]byte(text), &value))
	return value
}

func expectMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("nothing matches %q in:\n%s", pattern, text)
	}
}

func TestBadUsage(t *testing.T) {
	enterFolderWithData(t)
	writeFile(t, "job.yaml", "label: y\nround: 5\n")
	const train = "train --data data.csv --label y --model m.ubj "
	for line, want := range map[string]string{
		"trian":                                  "Did you mean this?\n\ttrain",
		"train --label y":                        "--model must name",
		"train --workers 0":                      "at least 1\nSee xgbrun train --help.",
		"train --rank -1":                        "at least 0",
		"train --ports 9100":                     "a range such as 9100-9120",
		"train --memory lots":                    `"--memory"`,
		"train -p eta":                           "KEY=VALUE",
		"train --data d --model m.ubj":           "--label",
		"train --data d --dry-run":               "--label",
		"train --config job.yaml":                `job.yaml: line 2: unknown key "round"`,
		"train --config absent.yaml":             "absent.yaml: cannot read the job",
		train + "--model m.bin":                  ".ubj or .json",
		train + "--model /no/such/m.ubj":         "cannot write into /no/such",
		train + "--report run.txt":               "run.txt: the name must end in .html",
		train + "--report absent/run.html":       "cannot write into absent",
		train + "--events absent/events":         "absent/events: cannot write the events",
		train + "--data /no/such":                "/no/such: no such file",
		train + "--early-stopping 5":             "--valid",
		train + "job.yaml data.csv":              "if the shell has expanded a glob, put that in quotes",
		train + "--header false":                 `unexpected argument "false"`,
		train + "--checkpoint hdfs://host/kept":  `the scheme "hdfs" is not supported`,
		train + "--storage tape":                 "memory, disk or external",
		train + "--workers 2 --hosts localhost":  "not both",
		"cv --data data.csv --label y --folds 1": "between 2 and",
		"cv --data data.csv --label y -p objective=reg:squarederror,count:poisson": "cannot be searched",
		"predict --data d --model m.ubj":                                           "--out must name a file",
		"predict --data data.csv --model /no/m.ubj --out o.csv":                    "cannot read the model",
		"inspect absent.ubj":                "absent.ubj: cannot read the model",
		"inspect data.csv":                  "data.csv: cannot load the model",
		"tracker --workers 2 --listen 9091": "HOST:PORT",
	} {
		out := runCommand(t, exitBadInput, line)
		if out.stdout != "" || !strings.HasPrefix(out.stderr, "xgbrun: ") || !strings.Contains(out.stderr, want) {
			t.Errorf("%s printed %+q, want only an error that says %q", line, out, want)
		}
	}
	if entries, err := os.ReadDir("."); err != nil || len(entries) != 2 {
		t.Errorf("the commands left files behind: %v, %v", entries, err)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	_, list, _ := strings.Cut(runCommand(t, 0, "--help").stdout, "Available Commands:")
	list, _, _ = strings.Cut(list, "Flags:")
	for _, name := range []string{"train", "cv", "tune", "inspect", "doctor", "completion"} {
		expectMatch(t, list, `(?m)^  `+name+`  `)
	}
	for _, match := range regexp.MustCompile(`(?m)^  (\w+)  `).FindAllStringSubmatch(list, -1) {
		expectMatch(t, runCommand(t, 0, "help "+match[1]).stdout, `Examples:\n.*xgbrun\W+`+match[1])
	}
}

func TestTheTrackerNamesWhoIsMissing(t *testing.T) {
	out := runCommand(t, exitFailure, "tracker --workers 2 --join-timeout 10ms")
	expectMatch(t, out.stderr, "missing: task 0, 1")
}

func TestTheDoctorChecksThisMachine(t *testing.T) {
	expectMatch(t, runCommand(t, 0, "doctor").stdout, `ok +localhost: libxgboost 3.* threads`)
	t.Setenv("XGBRUN_LIBXGBOOST", "/none")
	expectMatch(t, runCommand(t, exitFailure, "doctor").stdout, `(?s)FAIL +localhost.*XGBRUN_LIBXGBOOST`)
}
