package worker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// run answers the call Run.
func (w *worker) run(request protocol.RunRequest) (protocol.Nothing, error) {
	return protocol.Nothing{}, w.execute(request)
}

// execute runs a program. It stays in the worker's process group, and so ends with it.
func (w *worker) execute(run protocol.RunRequest) error {
	if w.slot.NoExec {
		return fault.Failed("this agent runs no commands; start it with --allow-exec")
	}
	cmd := exec.Command(run.Command[0], run.Command[1:]...)
	if info, err := os.Stat(run.Dir); err == nil && info.IsDir() {
		cmd.Dir = run.Dir
	}
	variables, err := w.environment(run)
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Environ(), variables...)
	secret, _, _ := strings.Cut(run.Ticket.TaskID, ":")
	output := func(stream string) *lineWriter {
		return &lineWriter{line: func(text string) {
			// libxgboost prints the task id when it joins, and that has the ring's secret in it.
			text = strings.Replace(text, "Task "+secret+":", "Task ", 1)
			w.session.Emit(job.Event{Kind: job.EventOutput, Worker: &run.Worker, Stream: stream, Message: text})
		}}
	}
	stdout, stderr := output("stdout"), output("stderr")
	wait, err := startRelayed(cmd, stdout, stderr)
	if err != nil {
		return fault.Failed("cannot start the command: %v", err)
	}
	err = wait()
	stdout.flush()
	stderr.flush()
	if err != nil {
		return fault.Failed("the command failed: %v", err)
	}
	return nil
}

// environment returns the variables that tell a program its place, and how to join the ring.
func (w *worker) environment(run protocol.RunRequest) ([]string, error) {
	entry, err := w.session.TakeTicket(run.Ticket)
	if err != nil {
		return nil, err
	}
	rabit := map[string]any{"dmlc_tracker_uri": entry.TrackerHost, "dmlc_tracker_port": entry.TrackerPort, "dmlc_task_id": entry.TaskID}
	if entry.Port != 0 {
		rabit["dmlc_worker_port"] = entry.Port
	}
	encoded, err := json.Marshal(rabit)
	if err != nil {
		return nil, err
	}
	place := run.Worker
	var variables []string
	for name, value := range map[string]any{
		"XGBRUN_RABIT_ARGS": string(encoded),
		"DMLC_TRACKER_URI":  entry.TrackerHost,
		"DMLC_TRACKER_PORT": entry.TrackerPort,
		"DMLC_TASK_ID":      entry.TaskID,
		"DMLC_NUM_WORKER":   place.WorldSize,
		"XGBRUN_RANK":       place.Rank,
		"XGBRUN_LOCAL_RANK": place.LocalRank,
		"XGBRUN_NODE_RANK":  place.NodeRank,
		"XGBRUN_WORLD_SIZE": place.WorldSize,
		"OMP_NUM_THREADS":   place.Threads,
		"PYTHONUNBUFFERED":  1,
	} {
		variables = append(variables, fmt.Sprintf("%s=%v", name, value))
	}
	return variables, nil
}

// lineWriter passes on whole lines, and cuts very long ones.
type lineWriter struct {
	line    func(string)
	pending []byte
}

func (l *lineWriter) Write(p []byte) (int, error) {
	const longest = 1 << 20
	for part := range bytes.Lines(p) {
		text, whole := bytes.CutSuffix(part, []byte("\n"))
		l.pending = append(l.pending, text...)
		if whole || len(l.pending) >= longest {
			l.line(string(l.pending))
			l.pending = l.pending[:0]
		}
	}
	return len(p), nil
}

// flush passes on a last line that has no newline.
func (l *lineWriter) flush() {
	if len(l.pending) > 0 {
		l.line(string(l.pending))
	}
}
