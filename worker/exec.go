package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/job"
)

// execute runs a program. It stays in the worker's process group, and so ends with it.
func (w *worker) execute(run protocol.Run) error {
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
			// libxgboost prints the task id when it joins.
			text = strings.Replace(text, "Task "+secret+":", "Task ", 1)
			_ = w.coordinator.Send(job.Event{Kind: job.EventOutput, Worker: &run.Worker, Stream: stream, Message: text})
		}}
	}
	stdout, stderr := output("stdout"), output("stderr")
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = time.Second // for what it left running with its pipes
	if err := cmd.Start(); err != nil {
		return fault.Failed("cannot start the command: %v", err)
	}
	err = cmd.Wait()
	stdout.flush()
	stderr.flush()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fault.Failed("the command failed: %v", err)
	}
	return nil
}

func (w *worker) environment(run protocol.Run) ([]string, error) {
	group, err := w.takeTicket(run.Ticket)
	if err != nil {
		return nil, err
	}
	host, place := group.TrackerHost, run.Worker
	rabit := map[string]any{"dmlc_tracker_uri": host, "dmlc_tracker_port": run.Ticket.TrackerPort, "dmlc_task_id": run.Ticket.TaskID}
	if group.Port != 0 {
		rabit["dmlc_worker_port"] = group.Port
	}
	encoded, err := json.Marshal(rabit)
	var variables []string
	for name, value := range map[string]any{
		"XGBRUN_RABIT_ARGS": string(encoded),
		"DMLC_TRACKER_URI":  host, "DMLC_TRACKER_PORT": run.Ticket.TrackerPort, "DMLC_TASK_ID": run.Ticket.TaskID, "DMLC_NUM_WORKER": place.WorldSize,
		"XGBRUN_RANK": place.Rank, "XGBRUN_LOCAL_RANK": place.LocalRank, "XGBRUN_NODE_RANK": place.NodeRank, "XGBRUN_WORLD_SIZE": place.WorldSize,
		"OMP_NUM_THREADS": place.Threads, "PYTHONUNBUFFERED": 1,
	} {
		variables = append(variables, fmt.Sprintf("%s=%v", name, value))
	}
	return variables, err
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
		if l.pending = append(l.pending, text...); whole || len(l.pending) >= longest {
			l.line(string(l.pending))
			l.pending = l.pending[:0]
		}
	}
	return len(p), nil
}

func (l *lineWriter) flush() {
	if len(l.pending) > 0 {
		l.line(string(l.pending))
	}
}
