package worker

import (
	"slices"
	"strings"
	"testing"

	"github.com/xgbrun/xgbrun/internal/cluster/launch"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

func TestWritesBecomeWholeLines(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for _, c := range []struct{ writes, want []string }{
		{[]string{"a\nb", "c\n\n", "d"}, []string{"a", "bc", "", "d"}},
		{[]string{"a\n", ""}, []string{"a"}},
		{[]string{long[1:], "x", "rest\n"}, []string{long, "rest"}},
	} {
		var lines []string
		w := &lineWriter{line: func(line string) { lines = append(lines, line) }}
		for _, text := range c.writes {
			expectEqual(t, must(w.Write([]byte(text))), len(text))
		}
		w.flush()
		if !slices.Equal(lines, c.want) {
			t.Errorf("the writes %.10q gave the lines %.10q", c.writes, lines)
		}
	}
}

func TestAProgramIsToldItsPlaceAndCannotPrintTheSecretAsLibxgboostWould(t *testing.T) {
	const script = `echo "$XGBRUN_RANK of $XGBRUN_WORLD_SIZE in $PWD"; printf "Task $DMLC_TASK_ID got rank" >&2`
	dir := t.TempDir()
	o := setup{cluster: job.Cluster{Workers: 2}}.run(t, protocol.Exec{Command: []string{"sh", "-c", script}, Dir: dir})
	expectEqual(t, slices.Sorted(slices.Values(o.messages(job.EventOutput))),
		[]string{"0 of 2 in " + dir, "1 of 2 in " + dir, "Task 0 got rank", "Task 1 got rank"})
}

func TestAProgramThatCannotRunIsAFailure(t *testing.T) {
	_, err := setup{}.try(t, protocol.Exec{Command: []string{"sh", "-c", "exit 3"}})
	expectError(t, err, job.ErrorFailed, "rank 0 on node-a: the command failed: exit status 3")
	_, err = setup{}.try(t, protocol.Exec{Command: []string{t.TempDir() + "/missing"}})
	expectError(t, err, job.ErrorFailed, "cannot start the command: ")
	_, err = setup{slot: launch.Slot{NoExec: true}}.try(t, protocol.Exec{Command: []string{"true"}})
	expectError(t, err, job.ErrorFailed, "this agent runs no commands; start it with --allow-exec")
}
