package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/cli/report"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/storage"
)

// reportWait bounds the writing of a report.
const reportWait = 30 * time.Second

// checkReport refuses a path for --report that cannot be written, so that this shows before the job runs. It may be empty.
func (s *session) checkReport(ctx context.Context, path string) error {
	if err := storage.CheckScheme(path); err != nil || path == "" {
		return err
	}
	if !strings.HasSuffix(strings.ToLower(path), ".html") {
		return fault.File(path, "", "the name must end in .html")
	}
	if !s.leads() {
		return nil
	}
	return storage.Check(ctx, path)
}

// writeReport saves the page of a job that has succeeded, if the path is set and this rank leads. A failure is noted, not returned.
func (s *session) writeReport(ctx context.Context, path string, makePage func(report.Origin) ([]byte, error)) {
	if path == "" || !s.leads() {
		return
	}
	origin := report.Origin{Events: s.notable, Command: os.Args}
	origin.Folder, _ = os.Getwd() // Without one, the page leaves it out.
	page, err := makePage(origin)
	if err == nil {
		ctx, cancel := context.WithTimeoutCause(ctx, reportWait, fmt.Errorf("it did not finish in %v", reportWait))
		defer cancel()
		err = storage.Write(ctx, path, page)
	}
	if err == nil {
		s.say("saved " + path)
	}
	s.noteUnwritten("the report", err)
}
