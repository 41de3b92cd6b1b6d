package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAnErrorIsLocatedInItsFile(t *testing.T) {
	cell := Cell("y", 2, "label %q is null", "y")
	want := job.Error{Kind: job.ErrorInput, Message: `label "y" is null`, File: "part-7", Column: "y", Row: 1003}
	if got := Locate(cell, "part-7", 1000); *got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if cell.Row != 3 || cell.File != "" {
		t.Errorf("the original became %#v", cell)
	}
	if got := Locate(Input("no rows"), "part-7", 1000); got.Row != 0 {
		t.Errorf("an error without a row got the row %d", got.Row)
	}
}

func TestFromGivesOnlyPlainValues(t *testing.T) {
	wrapped := fmt.Errorf("outer: %w", &job.Error{Kind: job.ErrorLost, Message: "cut off", Err: io.EOF})
	for err, want := range map[error]job.Error{
		wrapped: {Kind: job.ErrorLost, Message: "cut off"},
		io.EOF:  {Kind: job.ErrorFailed, Message: "EOF"},
	} {
		if got := From(err); *got != want {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
}

func TestTheFirstWorkerNamedStays(t *testing.T) {
	got := At(At(Lost("killed"), 2, "node-b"), 0, "node-a")
	if got.Rank != 2 || got.Host != "node-b" {
		t.Errorf("got %#v", got)
	}
}

func TestKindsAreToldApart(t *testing.T) {
	for _, c := range []struct {
		err         error
		lost, input bool
	}{
		{nil, false, false},
		{io.EOF, false, false},
		{Failed("disk full"), false, false},
		{fmt.Errorf("wrapped: %w", Lost("killed")), true, false},
		{errors.Join(io.EOF, File("f", "", "bad")), false, true},
	} {
		if IsLost(c.err) != c.lost || IsInput(c.err) != c.input {
			t.Errorf("%v: lost is %t, input is %t", c.err, IsLost(c.err), IsInput(c.err))
		}
	}
}

func TestACancelledJobTellsTheCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("interrupted"))
	got := Cancelled(ctx)
	if got.Kind != job.ErrorCancelled || got.Error() != "the job was stopped: interrupted" || !errors.Is(got, context.Canceled) {
		t.Errorf("got %#v", got)
	}
}
