package xgbrun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/storage"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// rerun turns a job that has finished into one that gives the same result later, and from any folder.
type rerun struct {
	summary Summary
	inputs  []job.Input
	// splitMatters says that the model depends on the number of workers.
	splitMatters bool
	// hooked says that the job has called hooks.
	hooked bool
	// localData says that paths are those of each host, and so must not be made absolute here.
	localData bool

	// caveats collects what the new job cannot hold.
	caveats []string
}

// encode returns the JSON of the job that repeats a Job, CVJob or PredictJob.
func (r *rerun) encode(given any) json.RawMessage {
	var repeated any
	switch j := given.(type) {
	case Job:
		if r.summary.StoppedBy == job.StoppedByMaxTime {
			j.Rounds = r.summary.Rounds
		}
		repeated = r.training(j)
	case CVJob:
		repeated = r.crossValidation(j)
	case TuneJob:
		repeated = r.tuning(j)
	case PredictJob:
		repeated = r.prediction(j)
	case EvalJob:
		repeated = r.evaluation(j)
	}
	text, _ := json.Marshal(repeated) // The job has passed its checks, and portableValue has replaced what JSON lacks.
	return text
}

func (r *rerun) training(j Job) Job {
	r.localData = j.Cluster.LocalData
	j.Valid, _ = nameValidationSets(j.Valid) // Names that clash have been refused.
	j.Data = r.set(j.Data)
	for i := range j.Valid {
		j.Valid[i] = r.set(j.Valid[i])
	}
	j.AsOf, j.TableVersions = "", r.tableVersions()

	given := j.Params
	j.Params = Params{}
	for name, value := range given {
		j.Params[name] = portableValue(name, value)
	}
	j.Sketch = cmp.Or(j.Sketch, job.SketchGlobal)
	j.Rounds = cmp.Or(j.Rounds, job.DefaultRounds)
	j.MaxTime = 0
	// With its checkpoint, the new job would only hand back the old one's model.
	j.Checkpoint, j.CheckpointEvery = "", 0
	j.Cluster = r.cluster(r.splitMatters || j.Sketch == job.SketchLibrary)

	j.Model = absolute(j.Model)
	j.InitModel = absolute(j.InitModel)
	switch {
	case j.InitModelBytes != nil:
		r.caveat("the model to add to was given as bytes; name a file that has them as init_model")
	case j.InitModel != "" && j.InitModel == j.Model:
		r.caveat("the new model has replaced the one that it adds to; name a copy of the old one as init_model")
	}
	if j.CustomObjective != "" || len(j.CustomMetrics) > 0 {
		r.caveat("the workers must run the program that has the job's custom objective and metrics")
	}
	if r.hooked {
		r.caveat("the job called its caller's own objective, metric or callback, which must be given again")
	}
	return j
}

func (r *rerun) crossValidation(j CVJob) CVJob {
	j.Job = r.training(j.Job)
	j.Folds = cmp.Or(j.Folds, job.DefaultFolds)
	j.Rings = 0
	given := j.Search
	j.Search = map[string][]any{}
	for name, values := range given {
		for _, value := range values {
			j.Search[name] = append(j.Search[name], portableValue(name, value))
		}
	}
	return j
}

func (r *rerun) tuning(j TuneJob) TuneJob {
	j.Job = r.training(j.Job)
	j.Rings = 0
	return j
}

func (r *rerun) prediction(j PredictJob) PredictJob {
	r.localData = j.Cluster.LocalData
	j.Data = r.set(j.Data)
	j.AsOf, j.TableVersions = "", r.tableVersions()
	j.Output = cmp.Or(j.Output, job.OutputValue)
	j.Rounds = cmp.Or(j.Rounds, job.AllRounds)
	j.Cluster = r.cluster(false)
	j.Model = absolute(j.Model)
	j.Out = absolute(j.Out)
	if j.ModelBytes != nil {
		r.caveat("the model was given as bytes; name a file that has them as model")
	}
	return j
}

func (r *rerun) evaluation(j EvalJob) EvalJob {
	r.localData = j.Cluster.LocalData
	j.Data = r.set(j.Data)
	j.AsOf, j.TableVersions = "", r.tableVersions()
	j.Rounds = cmp.Or(j.Rounds, job.AllRounds)
	j.Cluster = r.cluster(false)
	j.Model = absolute(j.Model)
	j.Against = absolute(j.Against)
	if j.ModelBytes != nil {
		r.caveat("the model was given as bytes; name a file that has them as model")
	}
	if j.AgainstBytes != nil {
		r.caveat("the model to compare with was given as bytes; name a file that has them as against")
	}
	return j
}

func (r *rerun) set(data Data) Data {
	if len(data.Paths) == 0 {
		r.caveat("rows were given as a frame; give the same rows in the same order")
	}
	repeated := Data{Name: data.Name}
	for _, path := range data.Paths {
		repeated.Paths = append(repeated.Paths, r.dataPath(path))
	}
	return repeated
}

func (r *rerun) dataPath(path string) string {
	whole, err := absoluteDataPath(path)
	if r.localData || err != nil {
		return path
	}
	return whole
}

// tableVersions returns the version that was read of each table. It leaves out a path under which hosts have different versions.
func (r *rerun) tableVersions() map[string]string {
	versions := map[string]string{}
	for _, input := range r.inputs {
		if input.Format != "delta" && input.Format != "iceberg" {
			continue
		}
		path, version := r.dataPath(input.Path), input.Version
		if other, seen := versions[path]; seen && other != version {
			r.caveat("the hosts have read different versions of " + path + ", so the job names none; see the inputs")
			version = ""
		}
		versions[path] = version
	}
	maps.DeleteFunc(versions, func(_, version string) bool { return version == "" })
	return versions
}

// cluster returns the little of a cluster that can change a result.
func (r *rerun) cluster(splitMatters bool) Cluster {
	cluster := Cluster{LocalData: r.localData}
	if r.localData {
		r.caveat("each host has read its own files; give the same hosts in the same order")
	}
	if splitMatters && len(r.summary.Workers) > 0 {
		cluster.Workers = len(r.summary.Workers)
		cluster.Threads = r.summary.Workers[0].Threads
		r.caveat("the result may depend on the workers and their threads; the job has as many as the last attempt had")
	}
	return cluster
}

func (r *rerun) caveat(text string) {
	if !slices.Contains(r.caveats, text) {
		r.caveats = append(r.caveats, text)
	}
}

// absolute returns a path that does not depend on the working folder, if there is one. A final slash stays.
func absolute(path string) string {
	whole, err := storage.Abs(path)
	if path == "" || err != nil {
		return path
	}
	if strings.HasSuffix(path, "/") && !strings.HasSuffix(whole, "/") {
		return whole + "/"
	}
	return whole
}

// portableValue returns a parameter's value, or its text if JSON would change it, as it does a seed above 2^53.
func portableValue(name string, value any) any {
	text, err := json.Marshal(value)
	if err != nil { // It is not finite.
		return fmt.Sprint(value)
	}
	var decoded any
	_ = json.Unmarshal(text, &decoded) // It has just been encoded.
	before, _ := params.Parse(Params{name: value})
	after, _ := params.Parse(Params{name: decoded})
	if reflect.DeepEqual(before, after) {
		return decoded
	}
	return string(text)
}
