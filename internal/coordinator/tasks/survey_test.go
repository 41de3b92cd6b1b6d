package tasks

import (
	"math"
	"slices"
	"testing"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/cuts"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/job"
)

// noClasses is the first 8 bytes of the SHA-256 of nothing.
const noClasses = "#e3b0c44298fc1c14"

func surveyOf(sets ...protocol.SetStats) protocol.SurveyReply {
	return protocol.SurveyReply{Sets: sets}
}

func sums(fingerprints ...uint64) protocol.SetStats {
	return protocol.SetStats{Fingerprints: fingerprints}
}

// Stored checkpoints have these keys and values.
func TestFingerprintsAddUpOverWorkers(t *testing.T) {
	spec := &modelspec.Spec{Roles: roles.Roles{
		Features: []signature.Feature{{Name: "x"}}, Fields: map[signature.Field][]string{signature.Label: {"y"}}, Group: "query",
	}}
	s := survey{
		surveyOf(sums(math.MaxUint64, 0x10, 0x100), sums(1, 2, 3)),
		surveyOf(sums(2, 0x20, 0x200), sums(0, 0, 0)),
	}
	expectEqual(t, s.fingerprints(singleModel(trainTask(t, nil)), spec, []int64{30, 4}), map[string]string{
		"the list of classes":                        noClasses,
		"the row count of the training data":         "30",
		`column "x" of the training data`:            "#0000000000000001",
		`column "y" of the training data`:            "#0000000000000030",
		`column "query" of the training data`:        "#0000000000000300",
		"the row count of the validation set valid":  "4",
		`column "x" of the validation set valid`:     "#0000000000000001",
		`column "y" of the validation set valid`:     "#0000000000000002",
		`column "query" of the validation set valid`: "#0000000000000003",
	})
}

func TestTheFeaturesOfVeryWideDataShareAFingerprint(t *testing.T) {
	const features = layout.MaxColumns + 1
	spec := &modelspec.Spec{Roles: roles.Roles{
		Features: make([]signature.Feature, features), Fields: map[signature.Field][]string{signature.Label: {"y"}},
	}}
	s := survey{surveyOf(sums(slices.Repeat([]uint64{1}, features+2)...))}
	expectEqual(t, s.fingerprints(trainingJob{}, spec, []int64{1}), map[string]string{
		"the list of classes":                noClasses,
		"the row count of the training data": "1",
		"the features of the training data":  "#00000002540ef141", // The first 100,001 odd numbers add up to its square.
		`column "y" of the training data`:    "#0000000000000001",
	})
}

func TestSurveysOfAllWorkersAreCombined(t *testing.T) {
	s := survey{
		surveyOf(
			protocol.SetStats{Missing: []int64{0, 2, 0}},
			protocol.SetStats{Unseen: map[string]int64{"city": 2}},
		),
		surveyOf(
			protocol.SetStats{Missing: []int64{1, 0, 0}},
			protocol.SetStats{Missing: []int64{0, 0, 1}, Unseen: map[string]int64{"city": 1, "brand": 4}},
		),
	}
	expectEqual(t, s.hasMissing(3), []bool{true, true, false})

	g := assemble(t, job.Cluster{}, []string{"a"}, nil)
	warnOfUnseen(g.Group, nil)
	warnOfUnseen(g.Group, s.unseen())
	expectEqual(t, g.messages(job.EventWarning),
		[]string{`values of categories unseen in training count as missing: 7 in all (4 in "brand", 3 in "city")`})
}

func TestADrawIsBoundedByTheFeaturesThatNeedASample(t *testing.T) {
	values := make([]float32, 5000)
	for i := range values {
		values[i] = float32(i)
	}
	const maxBin = 1024
	continuous, constant := cuts.ProfileOf(values, nil, maxBin), cuts.ProfileOf(values[:1], nil, maxBin)
	profiles := slices.Repeat([]cuts.Profile{constant, continuous}, 10)
	var sampled []bool
	for _, rate := range samplingRates(profiles, maxBin) {
		sampled = append(sampled, rate > 0)
	}
	expectEqual(t, sampled, slices.Repeat([]bool{false, true}, 4)) // Those have 4,096 bins.
}
