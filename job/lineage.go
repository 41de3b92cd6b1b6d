package job

import (
	"encoding/json"
	"time"
)

// Lineage is what it takes to run a job again. None of it is in the model.
type Lineage struct {
	// Run tells this run from every other. All ranks under a scheduler report the first one's lineage.
	Run     string    `json:"run"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Job is the JSON of a Job, CVJob or PredictJob, and also a job file. It has the defaults filled in, the versions
	// of the tables that were read, and absolute paths. It lacks what does not change the result, such as hosts and checkpoints.
	Job json.RawMessage `json:"job"`
	// Versions has those of "xgbrun" and "libxgboost", and the "platform", such as linux/amd64.
	Versions map[string]string `json:"versions"`
	// Inputs has an entry for each path of each set, or one for a set that is a frame.
	Inputs []Input `json:"inputs"`
	// InputModelSHA256 is the checksum of the model that the job has read: a Job's InitModel or the Model of a PredictJob or EvalJob.
	InputModelSHA256 string `json:"input_model_sha256,omitempty"`
	// AgainstSHA256 is that of an EvalJob's Against.
	AgainstSHA256 string `json:"against_sha256,omitempty"`
	// Caveats says what else it takes to get the same result from Job, such as the rows of a frame.
	Caveats []string `json:"caveats,omitempty"`
}

// Input is the rows that a job has read from one path.
type Input struct {
	// Set is "data" for the job's Data, and otherwise the name of a validation set.
	Set string `json:"set"`
	// Path is empty for a frame.
	Path string `json:"path"`
	// Format is "delta" or "iceberg" for a table, and otherwise "files" or "frame".
	Format string `json:"format"`
	// Version is that of a table, as AsOf takes it. For files it is a checksum of their sizes and
	// their metadata, or the first and last KiB of text. It does not cover their names or all of their rows.
	Version string `json:"version"`
	// Rows counts those that the job's filters and the table's deletes have left.
	Rows int64 `json:"rows"`
}
