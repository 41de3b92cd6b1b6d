package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/job"
)

// openEventLog returns the stream of --events. Its file stays open until the process ends.
func (p *process) openEventLog(ctx context.Context, path string) (*stream, error) {
	if strings.Contains(path, "://") {
		return nil, fault.File(path, "", "--events takes a file on a disk, not a URL")
	}
	limited, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("its disk has not answered for %v", patience))
	defer cancel()
	log, err := storage.Await(limited, func() (*stream, error) { return p.newEventLog(path) })
	switch {
	case err == nil:
		log.post(nil) // This opens a FIFO, whose reader may be waiting for that.
		return log, nil
	case ctx.Err() != nil:
		return nil, fault.Cancelled(ctx)
	case errors.Is(err, context.Cause(limited)):
		return nil, fault.Failed("%s: cannot write the events: %v", path, err)
	}
	return nil, fault.File(path, "", "cannot write the events: %v", storage.Reason(err))
}

func (p *process) newEventLog(path string) (*stream, error) {
	gapLine := func(message string) []byte { return eventLine(job.Event{Kind: job.EventWarning, Message: message}) }
	if info, err := os.Stat(path); err == nil {
		for _, standard := range []*stream{p.stdout, p.stderr} {
			if standard.writesTo(info) { // as with /dev/stdout
				return standard.inOrderWith(standard.standardFile()), nil
			}
		}
		if info.Mode()&fs.ModeNamedPipe != 0 { // Opening it blocks until there is a reader, so that is left to the stream.
			open := sync.OnceValues(func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY, 0) })
			return newStream(open, gapLine), unix.Access(path, unix.W_OK)
		}
	}
	file, err := os.Create(path)
	return newStream(opened(file), gapLine), err
}

// eventLine returns an event as a line of JSON.
func eventLine(event job.Event) []byte {
	line, err := json.Marshal(event)
	if err != nil {
		return eventLine(job.Event{Kind: job.EventWarning, Message: fmt.Sprintf("cannot write the event %q: %v", event.Kind, err)})
	}
	return append(line, '\n')
}
