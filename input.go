package xgbrun

import (
	"encoding/json"
	"slices"

	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/protocol"
)

// setInput says how workers are to read the data of a job, and returns its format with all that means missing.
func (r *run) setInput(j Job) (TextFormat, error) {
	format := j.Text
	format.Missing = slices.Concat(format.Missing, j.Missing)
	r.Input = protocol.Input{
		PlainFiles: j.PlainFiles, Where: j.Where, ValidWhere: j.ValidWhere,
		AsOf: j.AsOf, TableVersions: j.TableVersions, AllowMissingColumns: j.AllowMissingColumns,
	}
	r.Input.Text, _ = json.Marshal(format) // It holds only plain values.
	return format, text.Check(format)
}

// inputOf returns a job that reads its data as a prediction does.
func inputOf(j PredictJob) Job {
	return Job{
		Data: j.Data, Text: j.Text, Missing: j.Missing, PlainFiles: j.PlainFiles, Where: j.Where,
		AsOf: j.AsOf, TableVersions: j.TableVersions, AllowMissingColumns: j.AllowMissingColumns,
	}
}
