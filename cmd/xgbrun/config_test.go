package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/job"
)

const jobFile = `
data: data.csv
valid: [{name: test, paths: data.csv}]
label: y
drop: [id, w]
params: {objective: "binary:logistic", eta: 0.9, max_depth: 3, eval_metric: [logloss, auc]}
rounds: 5
early_stopping: 3
model: filed.ubj
cluster: {workers: 2}
`

func TestFlagsOverrideAJobFile(t *testing.T) {
	enterFolderWithData(t)
	writeFile(t, "job.yaml", jobFile)
	const overrides = " --rounds 2 --drop city --valid-fraction 0.1 --hosts localhost --early-stopping 0 --json" +
		" -p max_depth=2 -p eval_metric=error -p learning_rate=0.1"
	got := decode[job.Summary](t, runCommand(t, 0, "train --config job.yaml"+overrides).stdout)
	const rest = "train --data data.csv --label y -p objective=binary:logistic --model flagged.ubj"
	want := decode[job.Summary](t, runCommand(t, 0, rest+overrides).stdout)

	if readFile(t, "filed.ubj") != readFile(t, "flagged.ubj") {
		t.Error("the model differs from that of the flags alone")
	}
	if len(got.Workers) != 1 || got.Rounds != 2 || got.BestRound != 2 || got.Rows != want.Rows {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if len(got.Metrics) != 1 || len(got.Metrics["valid"]) != 1 || !maps.Equal(got.Metrics["valid"], want.Metrics["valid"]) {
		t.Errorf("got the metrics %v, want %v", got.Metrics, want.Metrics)
	}
}

func TestTheFileOfATrainingJobServesCrossValidation(t *testing.T) {
	enterFolderWithData(t)
	writeFile(t, "job.yaml", jobFile)
	result := decode[job.CVResult](t, runCommand(t, 0, "cv --config job.yaml --folds 2 -p learning_rate=0.1,0.2 --json").stdout)
	var searched []string
	for _, candidate := range result.Candidates {
		searched = append(searched, candidate.Params["eta"])
	}
	slices.Sort(searched)
	if result.Metric != "auc" || result.Folds != 2 || len(result.Summary.Workers) != 2 || !slices.Equal(searched, []string{"0.1", "0.2"}) {
		t.Errorf("got %+v", result)
	}
}
