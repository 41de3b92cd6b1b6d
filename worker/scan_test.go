package worker

import (
	"testing"

	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/holdout"
	"github.com/xgbrun/xgbrun/job"
)

func TestABadRowIsNamed(t *testing.T) {
	survival := job.Job{LabelLower: "low", LabelUpper: "high"}
	for _, c := range []struct {
		job     job.Job
		columns []string
		want    string
	}{
		{job.Job{}, []string{"y: 1,null,1"}, `row 2: label "y" is null`},
		{job.Job{Params: job.Params{"objective": "binary:logistic"}}, []string{"y: 0,1,2"}, "binary:logistic needs labels between 0 and 1"},
		{job.Job{Weight: "w"}, []string{"y: 0,1,2", "w: 1,-1,1"}, "weights must be finite and not negative"},
		{job.Job{Weight: "w"}, []string{"y: 0,1,2", "w: 1,1,1e39"}, "weights must be finite and not negative"},
		{job.Job{Weight: "w"}, []string{"y: 0,1,2", "w: 0,0,0"}, `weight "w" is 0 in every training row`},
		{survival, []string{"low: 1,-1,1", "high: 2,2,2"}, "times must be finite and not negative"},
		{survival, []string{"low: 1,0,1", "high: 2,0,2"}, "times must be above 0, or inf where the event was not seen"},
		{
			survival, []string{"low: 1,1,3", "high: 2,1,2"},
			`partition 0, row 3: label upper bound "high" is 2, which is below the lower bound of 3`,
		},
		{ // The rows of a query are brought together, and the error still has the row's place in its file.
			job.Job{Group: "query", Weight: "w"}, []string{"y: 0,1,2", "query: 7,8,7", "w: 1,2,3"},
			`partition 0, row 3: weight "w" is 3, but 1 earlier in the same query; ranking takes one weight for each query`,
		},
	} {
		_, err := setup{}.try(t, taskOf(c.job), sampleTable(append(c.columns, "x: 1,2,3")...))
		expectError(t, err, job.ErrorInput, c.want)
	}
}

func TestValidationRowsAreReadByTheCategoriesAndClassesOfTraining(t *testing.T) {
	train := sampleTable(`city: "b","a"`, `y: "yes","no"`)
	task := taskOf(job.Job{Valid: oneValidSet})
	o := setup{}.run(t, task, train, sampleTable(`city: "c","a","d"`, `y: "no","no","yes"`))
	expectEqual(t, o.messages(job.EventWarning),
		[]string{`values of categories unseen in training count as missing: 2 in all (2 in "city")`})
	_, err := setup{}.try(t, task, train, sampleTable(`city: "a","a"`, `y: "no","maybe"`))
	expectError(t, err, job.ErrorInput, `partition 0, row 2: label "y"`)
}

func TestCategoriesAreRenumberedAsAgreed(t *testing.T) {
	w := scannedWorker(t, sampleTable(`city: "c","a","b","c"`, "y: 0,0,0,0"), job.Job{}, holdout.Rule{})
	expectEqual(t, w.dataset.sets[0].Spool.Column(0), []float32{2, 0, 1, 2})
}

func TestASurveyCountsMissingValuesAndTellsRowsApart(t *testing.T) {
	statsOf := func(x, query string) protocol.SetStats {
		w := scannedWorker(t, sampleTable("x: "+x, "z: 1,1,1", "query: "+query, "y: 0,0,0"), job.Job{Group: "query"}, holdout.Rule{})
		return must(w.survey(protocol.SurveyRequest{})).Sets[0]
	}
	usual := statsOf("1,null,3", "7,7,8")
	expectEqual(t, usual.Missing, []int64{1, 0})
	changed := func(other protocol.SetStats) (changed []bool) {
		for i, fingerprint := range other.Fingerprints {
			changed = append(changed, fingerprint != usual.Fingerprints[i])
		}
		return changed
	}
	// The fingerprints are those of x, z, y and the queries.
	expectEqual(t, changed(statsOf("3,null,1", "7,7,8")), []bool{true, false, false, false})
	expectEqual(t, changed(statsOf("1,null,3", "7,8,8")), []bool{false, false, false, true})
}
