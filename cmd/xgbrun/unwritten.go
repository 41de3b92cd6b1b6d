package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// unwritten is an output that is missing or not whole.
type unwritten struct {
	// what is a name such as "the report".
	what   string
	reason error
	// excused says that the user has the job's result, and lacks this only because nobody read it.
	excused bool
}

// noteUnwritten records an output that has failed, unless err is nil.
func (s *session) noteUnwritten(what string, err error) {
	if err != nil {
		s.unwritten = append(s.unwritten, unwritten{what: what, reason: storage.Reason(err)})
	}
}

// flushOutputs waits for the readers of the job's streams, and records those that have not got everything.
func (s *session) flushOutputs() {
	streams := []*stream{s.stdout, s.stderr}
	if s.log != nil {
		streams = append(streams, s.log)
	}
	problems := s.flush(s.patience(), streams...)
	if err := problems[s.log]; err != nil {
		s.unwritten = append(s.unwritten, unwritten{what: "the events in " + s.events, reason: err, excused: errors.Is(err, errUnread)})
	}
	err := problems[s.stdout]
	switch {
	case err == nil:
	case s.programs:
		s.noteUnwritten("the programs' output", err)
	case s.printed && s.saved == "":
		s.noteUnwritten("the result", err)
	case s.printed:
		s.unwritten = append(s.unwritten, unwritten{what: "the summary", reason: err, excused: errors.Is(err, errUnread)})
	}
}

// reportUnwritten says, of a job that has succeeded, what is saved and what is not.
// That is a warning if all are excused, and otherwise the error that it returns.
func (s *session) reportUnwritten() error {
	if len(s.unwritten) == 0 {
		return nil
	}
	var missing []string
	excused := true
	for _, output := range s.unwritten {
		missing = append(missing, fmt.Sprintf("%s (%v)", output.what, output.reason))
		excused = excused && output.excused
	}
	message := s.saved + ", but not " + strings.Join(missing, ", nor ")
	if s.saved == "" {
		message = "the job has finished, but could not write " + strings.Join(missing, ", nor ")
	}
	if excused {
		s.stderr.printf("warning: %s\n", message)
		return nil
	}
	return fault.Failed("%s", message)
}
