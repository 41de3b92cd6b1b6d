package xgbrun

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/xgbrun/xgbrun/internal/cluster/driver"
	"github.com/xgbrun/xgbrun/internal/data/table"
	"github.com/xgbrun/xgbrun/internal/data/text"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// setInput says how workers are to read the data of a job, and returns its format with all that means missing.
func (r *run) setInput(j Job) (TextFormat, error) {
	format := j.Text
	format.Missing = slices.Concat(format.Missing, j.Missing)
	r.Input = protocol.Input{
		Columns: roles.ChoiceOf(j), PlainFiles: j.PlainFiles, Where: j.Where, ValidWhere: j.ValidWhere,
		AsOf: j.AsOf, TableVersions: j.TableVersions, AllowMissingColumns: j.AllowMissingColumns,
	}
	r.Input.Text, _ = json.Marshal(format) // It holds only plain values.
	return format, fault.All(text.Check(format), checkInput(r.Input))
}

// checkInput parses the filters and the versions, so that a mistake in them shows before any worker starts.
func checkInput(input protocol.Input) error {
	_, _, filterErr := input.Predicates()
	_, asOfErr := table.ParseAsOf(input.AsOf)
	problems := []error{filterErr, asOfErr}
	for _, path := range slices.Sorted(maps.Keys(input.TableVersions)) {
		_, err := table.ParseAsOf(input.TableVersions[path])
		problems = append(problems, err)
	}
	return fault.All(problems...)
}

// checkDataPaths refuses every URL among some paths of data that neither a storage nor a catalog takes.
func checkDataPaths(paths []string) error {
	return checkSchemes(slices.DeleteFunc(slices.Clone(paths), table.InCatalog)...)
}

// resolveInput makes the paths of the sets and of the tables' versions absolute, if other hosts read the driver's files.
// Those do not share its working folder.
func (r *run) resolveInput(sets []Data) (err error) {
	if !driver.Remote(r.Cluster) || r.Cluster.LocalData {
		return nil
	}
	for s := range sets {
		paths := slices.Clone(sets[s].Paths)
		for i := range paths {
			if paths[i], err = absoluteDataPath(paths[i]); err != nil {
				return err
			}
		}
		sets[s].Paths = paths
	}
	versions := map[string]string{}
	for path, version := range r.Input.TableVersions {
		if path, err = absoluteDataPath(path); err != nil {
			return err
		}
		versions[path] = version
	}
	r.Input.TableVersions = versions
	return nil
}

func absoluteDataPath(path string) (string, error) {
	if table.InCatalog(path) {
		return path, nil
	}
	return storage.AbsGlob(path)
}

// inputOf returns a job that reads its data as a prediction does.
func inputOf(j PredictJob) Job {
	return Job{
		Data: j.Data, Text: j.Text, Missing: j.Missing, PlainFiles: j.PlainFiles, Where: j.Where,
		AsOf: j.AsOf, TableVersions: j.TableVersions, AllowMissingColumns: j.AllowMissingColumns,
	}
}
