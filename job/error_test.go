package job_test

import (
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

func TestAnErrorIsOneSentence(t *testing.T) {
	for want, err := range map[string]job.Error{
		"bad":                           {Kind: job.ErrorFailed, Rank: 2, Row: 7},
		"part-7: bad":                   {Kind: job.ErrorInput, File: "part-7"},
		"part-7, row 41: bad":           {Kind: job.ErrorInput, File: "part-7", Row: 41, Rank: 2, Host: "node-b"},
		"rank 0 on node-a: bad":         {Kind: job.ErrorLost, Host: "node-a"},
		"rank 2 on node-b: part-7: bad": {Kind: job.ErrorFailed, File: "part-7", Rank: 2, Host: "node-b"},
	} {
		err.Message = "bad"
		if got := err.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
