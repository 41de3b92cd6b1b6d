package job

import (
	"encoding/json"
	"math"
)

// Summary describes a finished job.
type Summary struct {
	// Rounds is the number of rounds that the job ran, not counting those of its InitModel.
	Rounds int `json:"rounds"`
	// BestRound is the last of them that the saved model holds. Without early stopping it equals Rounds.
	BestRound int `json:"best_round"`
	// StoppedBy is StoppedByMaxTime if the job's time ran out before its rounds did, and otherwise empty.
	StoppedBy string `json:"stopped_by,omitempty"`
	// Rows is the number of rows trained on or scored.
	Rows     int64 `json:"rows"`
	Restarts int   `json:"restarts"`
	// Metrics describes the saved model.
	Metrics Metrics `json:"metrics"`
	// Workers lists the workers of the last attempt, by rank.
	Workers []Worker `json:"workers"`
	// Seconds gives the time of each phase of the last attempt, and the "total" of the job.
	Seconds map[string]float64 `json:"seconds"`
	// DriverPeakMemory is the most bytes that were resident in the process that ran the job. It is set for training.
	DriverPeakMemory int64 `json:"driver_peak_memory,omitempty"`
	// Lineage tells what the job was, and what it read.
	Lineage *Lineage `json:"lineage,omitempty"`
}

// StoppedByMaxTime is a value of Summary.StoppedBy.
const StoppedByMaxTime = "max_time"

// Placement is a worker's place in its group. Ranks on one node are adjacent.
type Placement struct {
	Rank int `json:"rank"`
	// LocalRank counts the workers of one node, and NodeRank counts the nodes.
	LocalRank int `json:"local_rank"`
	NodeRank  int `json:"node_rank"`
	WorldSize int `json:"world_size"`
	// Host is the name of the node.
	Host string `json:"host"`
}

// Worker is a placed worker and its share of the work.
type Worker struct {
	Placement
	Threads int   `json:"threads"`
	Rows    int64 `json:"rows"`
	// GPU is the UUID of the one that the worker trains on, if any.
	GPU string `json:"gpu,omitempty"`
	// Ring counts from 1, if a search has divided its workers into several rings. Each of those holds all rows.
	Ring int `json:"ring,omitempty"`
	// Standby marks a worker that got no training rows, and so took no part in boosting.
	Standby bool `json:"standby,omitempty"`
	// Storage is set once the worker has built its matrices.
	Storage Storage `json:"storage,omitempty"`
	// Usage is set in the Summary of training.
	Usage *Usage `json:"usage,omitempty"`
}

// Usage is what one worker used in the last attempt.
type Usage struct {
	// Phases has "scan", "agree", "build" and "boost".
	Phases map[string]Phase `json:"phases"`
}

// Phase is one part of a worker's life.
type Phase struct {
	// Seconds leaves out the waits between steps, but not those for other ranks within a round.
	Seconds    float64 `json:"seconds"`
	CPUSeconds float64 `json:"cpu_seconds"`
	// PeakMemory is the most bytes that were resident.
	PeakMemory int64 `json:"peak_memory"`
}

// Metrics holds values by set and then by metric. An undefined value, such as
// the AUC of a set with one class, is NaN. In JSON, a value that is not finite is null.
type Metrics map[string]map[string]float64

// MarshalJSON implements json.Marshaler.
func (m Metrics) MarshalJSON() ([]byte, error) {
	return json.Marshal(convertMetrics(m, func(v float64) *float64 {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		}
		return &v
	}))
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *Metrics) UnmarshalJSON(data []byte) error {
	var nullable map[string]map[string]*float64
	if err := json.Unmarshal(data, &nullable); err != nil {
		return err
	}
	*m = convertMetrics(nullable, func(v *float64) float64 {
		if v == nil {
			return math.NaN()
		}
		return *v
	})
	return nil
}

func convertMetrics[From, To any](in map[string]map[string]From, convert func(From) To) map[string]map[string]To {
	out := make(map[string]map[string]To, len(in))
	for set, values := range in {
		out[set] = make(map[string]To, len(values))
		for name, v := range values {
			out[set][name] = convert(v)
		}
	}
	return out
}
