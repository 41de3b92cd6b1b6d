package xgbrun

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/version"
)

// origin is the part of a lineage that only the driver knows.
type origin struct {
	// job is a Job, CVJob or PredictJob. It is nil for other kinds of job, which have no lineage.
	job     any
	started time.Time
	// modelSHA256 is the checksum of the model that the job has read, if any.
	modelSHA256 string
	// againstSHA256 is that of the model which an EvalJob compares it with.
	againstSHA256 string
	// again is set once the job has ended. It can make other jobs read the same rows.
	again *rerun
}

// describe notes the start of a Job, CVJob or PredictJob, as the caller gave it but with the files of names expanded.
func (r *run) describe(j any) {
	r.origin.job = j
	r.origin.started = lineageTime()
}

// describeModel notes the model that the job adds to, or scores with. It is nil if there is none.
func (r *run) describeModel(model []byte) {
	if model != nil {
		r.origin.modelSHA256 = fmt.Sprintf("%x", sha256.Sum256(model))
	}
}

// describeAgainst notes the model that the job compares with.
func (r *run) describeAgainst(model []byte) {
	r.origin.againstSHA256 = fmt.Sprintf("%x", sha256.Sum256(model))
}

// conclude adds what the driver knows to the lineage that the coordinator has reported. Under a scheduler, only the first
// rank's driver does that, and the others are then told its summary.
func (r *run) conclude(summary *Summary, splitMatters bool) {
	if r.origin.job == nil {
		summary.Lineage = nil
		return
	}
	var lineage Lineage
	if summary.Lineage != nil {
		lineage = *summary.Lineage
	}
	lineage.Run = strings.ToLower(rand.Text())
	lineage.Started = r.origin.started
	lineage.Ended = lineageTime()
	lineage.InputModelSHA256 = r.origin.modelSHA256
	lineage.AgainstSHA256 = r.origin.againstSHA256
	versions := map[string]string{"xgbrun": version.Version, "platform": runtime.GOOS + "/" + runtime.GOARCH}
	maps.Copy(versions, lineage.Versions)
	lineage.Versions = versions

	again := &rerun{summary: *summary, inputs: lineage.Inputs, splitMatters: splitMatters, hooked: hasHooks(r.Hooks)}
	lineage.Job = again.encode(r.origin.job)
	lineage.Caveats = again.caveats
	summary.Lineage = &lineage
	r.origin.again = again
}

// lineageTime returns the present, to the millisecond, which the date parsers of other languages can read.
func lineageTime() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
