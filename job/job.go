// Package job holds the plain values that every part of xgbrun shares: what to
// do (Job, PredictJob, ExecJob), what happens meanwhile (Event), and how it
// ended (Result, Error). The root package aliases them.
//
// The zero value of every optional field selects its default. Fields will be
// added, so write these structs with field names.
package job

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/xgbrun/xgbrun/partition"
)

// The defaults of a Job.
const (
	DefaultRounds          = 100
	DefaultCheckpointEvery = Duration(time.Minute)
)

// Job describes one training run. Every column without a role is a feature, unless Features or Drop say otherwise.
type Job struct {
	// Data is the training set.
	Data Data `json:"data"`
	// Valid lists the sets that are evaluated after each round.
	Valid []Data `json:"valid,omitempty"`
	// ValidFraction replaces Valid by a part of Data that is held out, stratified by
	// class. The same rows are held out on any number of workers. Queries stay whole.
	ValidFraction float64 `json:"valid_fraction,omitempty"`
	// ValidWhere replaces Valid by the rows of Data that satisfy both it and Where. Those are not trained on.
	ValidWhere string `json:"valid_where,omitempty"`
	// SplitBy names a column whose equal values are held out together, such as a customer's id. It is no feature.
	SplitBy string `json:"split_by,omitempty"`
	// Text says how to read CSV and TSV files.
	Text TextFormat `json:"text,omitzero"`
	// Missing lists values that mean missing, in data of any format: "-999", say. Numbers compare as numbers.
	// In a label, weight or base margin they are an error, but -1, 0 and 1 stay values there.
	Missing []string `json:"missing,omitempty"`
	// PlainFiles reads all files in the folder of a Delta, Iceberg or Hudi table, also those that the table has dropped.
	// Without it, a Delta or Iceberg table is read by its log, and a Hudi table is refused.
	PlainFiles bool `json:"plain_files,omitempty"`
	// Where is a SQL predicate, such as "day >= DATE '2024-01-01' AND region IN ('eu', 'us')". Of Data and of
	// each validation set, only the rows that satisfy it are read.
	Where string `json:"where,omitempty"`
	// AsOf selects an earlier state of the job's Delta or Iceberg tables: a version, a snapshot id or a time.
	AsOf string `json:"as_of,omitempty"`
	// TableVersions takes the place of AsOf for single tables, by their paths.
	TableVersions map[string]string `json:"table_versions,omitempty"`
	// AllowMissingColumns lets some files of a set lack a column that others have. Its values are then missing there.
	AllowMissingColumns bool `json:"allow_missing_columns,omitempty"`

	// Labels names the column to predict, or several for a multi-target model.
	Labels []string `json:"labels,omitempty"`
	// LabelLower and LabelUpper replace Labels in survival analysis. They bound
	// the time of the event; +Inf in LabelUpper means right-censored.
	LabelLower string `json:"label_lower,omitempty"`
	LabelUpper string `json:"label_upper,omitempty"`
	// Positive is the one of two classes that predictions give the probability of. The default is the second in sorted order.
	Positive string `json:"positive,omitempty"`
	// Weight names a column of non-negative weights. In a validation set that lacks it, all weights are 1.
	Weight string `json:"weight,omitempty"`
	// ClassWeight gives each training row a weight by its class, which multiplies that from Weight. No metric is weighted by it.
	ClassWeight ClassWeight `json:"class_weight,omitempty"`
	// Group names the integer or text column that tells the queries of a ranking job apart.
	Group string `json:"group,omitempty"`
	// BaseMargin names the columns that boosting starts from, one for each output.
	BaseMargin []string `json:"base_margin,omitempty"`
	// Features, if set, names the only columns that may be features, and Drop names columns to ignore.
	// An entry of either is a name, a glob such as "user.*", or "@" and the path of a file with one entry in each line.
	Features []string `json:"features,omitempty"`
	Drop     []string `json:"drop,omitempty"`
	// Categorical names numeric columns whose values are categories. Text and
	// dictionary columns are categorical anyway. If it names the label, each of its values is a class.
	Categorical []string `json:"categorical,omitempty"`
	// FeatureWeights gives, by name, how likely colsample_bytree and the like are to draw a feature. Others have the weight 1.
	// The name of a struct or a list stands for each of its parts.
	FeatureWeights map[string]float64 `json:"feature_weights,omitempty"`

	// Params holds XGBoost's parameters.
	Params Params `json:"params,omitempty"`
	// CustomObjective names a worker.Objective that gives the gradients. The
	// objective in Params still sets the base score, the valid labels, the default
	// metric, and the function from margins to predictions.
	CustomObjective string `json:"custom_objective,omitempty"`
	// CustomMetrics names worker.Metric values, which follow the metrics in Params.
	CustomMetrics []string `json:"custom_metrics,omitempty"`
	// TrainMetrics computes the metrics on the training rows too, as the set TrainSet. Early stopping never watches that.
	TrainMetrics bool `json:"train_metrics,omitempty"`
	// EtaSchedule multiplies eta by a factor that changes from round to round.
	EtaSchedule Schedule `json:"eta_schedule,omitempty"`
	// Rounds is the number of boosting rounds; 0 means DefaultRounds.
	Rounds int `json:"rounds,omitempty"`
	// EarlyStopping ends the job once the last metric of the last validation set
	// has not improved for this many rounds, and keeps the best model.
	EarlyStopping int `json:"early_stopping,omitempty"`
	// MinDelta is by how much a round must beat the best one so far for EarlyStopping to count it as an improvement.
	MinDelta float64 `json:"min_delta,omitempty"`
	// MaxTime ends training this long after the job has started, and keeps the best model so far; 0 means no limit.
	MaxTime Duration `json:"max_time,omitempty"`
	// Sketch selects who cuts numeric features into bins, computes the gradients and samples the rows.
	Sketch Sketch `json:"sketch,omitempty"`
	// InitModel is the path of a model to add the rounds to. InitModelBytes gives the model itself instead.
	InitModel      string `json:"init_model,omitempty"`
	InitModelBytes []byte `json:"-"`

	// Model is the path to save the model at, ending in .ubj or .json. If it is
	// empty, the model is only returned.
	Model string `json:"model,omitempty"`
	// Checkpoint is a folder for checkpoints that outlive the driver. The same
	// job resumes from it.
	Checkpoint string `json:"checkpoint,omitempty"`
	// CheckpointEvery is the longest time between two checkpoints, in that folder or with a plugin's host.
	CheckpointEvery Duration `json:"checkpoint_every,omitempty"`

	// Cluster says where the job runs.
	Cluster Cluster `json:"cluster,omitzero"`
}

// Data is one set of rows, given in one of three ways.
type Data struct {
	// Name labels a validation set's metrics. The defaults are "valid", "valid2" and so on.
	Name string `json:"name,omitempty"`
	// Paths lists files, folders, globs and tables, in the order of their rows. Like every
	// path of a job, they may be the URLs of a bucket, such as s3://shop/sales.
	Paths []string `json:"paths,omitempty"`
	// Frame is partitions that the caller holds. Each worker is sent its own rows.
	// The job only borrows them: they must not change or be released until it returns.
	Frame partition.Frame `json:"-"`
	// Readers gives one partition each. They are read once and in order, into a
	// file in Cluster.Scratch on the caller's machine. The caller releases them.
	Readers []array.RecordReader `json:"-"`
}

// TextFormat says how to read a CSV, TSV or LIBSVM file.
type TextFormat = partition.TextFormat

// Params maps the names of XGBoost's parameters to strings, numbers, bools, or
// slices of those: Params{"max_depth": 4, "eval_metric": []string{"logloss", "auc"}}.
type Params map[string]any

// Sketch is a way to find the bin cuts, the base score, the gradients and the samples of rows.
type Sketch string

const (
	// SketchGlobal is the default. Its result does not depend on how the rows are split.
	SketchGlobal Sketch = "global"
	// SketchLibrary leaves them to libxgboost, as Python's xgboost does.
	SketchLibrary Sketch = "library"
)

// TrainSet is the name under which Job.TrainMetrics reports the metrics of the training rows.
const TrainSet = "train"

// ClassWeight is a way to weight the classes.
type ClassWeight string

// ClassWeightBalanced gives the rows of each class the weight rows / (classes * rows of that class), as scikit-learn does.
const ClassWeightBalanced ClassWeight = "balanced"

// Schedule gives a factor for each round. It depends only on the round's number, which counts from the job's first round,
// and not on how many rounds the job has. It takes one of these forms:
//
//	exponential:factor=0.99      0.99 times that of the round before; min=0.1 sets a floor
//	step:factor=0.5,every=100    halved after every 100 rounds; min=0.1 sets a floor
//	linear:rounds=500,to=0.1     from 1 to 0.1 over 500 rounds, and 0.1 after that; from=0.2 sets the start
//	cosine:rounds=500,to=0.1     the same, along half a cosine wave
//	1,1,0.5,0.25                 one for each round; the last one stays
type Schedule string

// PredictJob describes scoring a set of rows with a model.
type PredictJob struct {
	// Model is the path of an XGBoost model. ModelBytes gives the model itself instead.
	Model      string `json:"model,omitempty"`
	ModelBytes []byte `json:"-"`
	// Data is the set to score. Its columns are matched to the model's features by name.
	Data Data `json:"data"`
	// Text says how to read CSV and TSV files.
	Text TextFormat `json:"text,omitzero"`
	// These are as in Job.
	Missing             []string          `json:"missing,omitempty"`
	PlainFiles          bool              `json:"plain_files,omitempty"`
	Where               string            `json:"where,omitempty"`
	AsOf                string            `json:"as_of,omitempty"`
	TableVersions       map[string]string `json:"table_versions,omitempty"`
	AllowMissingColumns bool              `json:"allow_missing_columns,omitempty"`
	// ByPosition takes the columns in their order as the model's features, whatever their names. Those in Keep and
	// BaseMargin do not count, unless there would be too few without them.
	ByPosition bool `json:"by_position,omitempty"`
	// Codes names columns whose integers are the category codes of a model that does not store its categories.
	// They are taken as codes in any case, but otherwise with a warning.
	Codes []string `json:"codes,omitempty"`
	// Rounds selects the rounds that score. The default is all, with a warning if the model marks an earlier one as its best.
	Rounds Rounds `json:"rounds,omitempty"`
	// Out is the file to write, ending in .parquet, .arrow or .csv. If it ends in a slash, it is a folder in which each
	// worker writes Parquet files of its own. If it is empty, the results are returned.
	Out string `json:"out,omitempty"`
	// PartitionBy names input columns whose values divide the folder Out into folders such as region=eu.
	PartitionBy []string `json:"partition_by,omitempty"`
	// Keep names input columns to copy to the output.
	Keep []string `json:"keep,omitempty"`
	// Output selects what is computed; the default is OutputValue.
	Output Output `json:"output,omitempty"`
	// BaseMargin names the base margin columns. The default is those that the model was trained with.
	BaseMargin []string `json:"base_margin,omitempty"`

	// Cluster says where the job runs.
	Cluster Cluster `json:"cluster,omitzero"`
}

// Output is a kind of prediction.
type Output string

const (
	// OutputValue is the prediction on the scale of the label: a probability, a count, a time.
	OutputValue Output = "value"
	// OutputMargin is the sum of the trees, before the objective's link function.
	OutputMargin Output = "margin"
	// OutputContribs is the SHAP contribution of each feature, and a bias. They add up to the margin.
	OutputContribs Output = "contribs"
	// OutputApproxContribs credits each split's change of the mean to its feature, which is much faster than SHAP.
	OutputApproxContribs Output = "approx_contribs"
	// OutputInteractions is the SHAP interaction value of each pair of features. Those of a feature add up to its contribution.
	OutputInteractions Output = "interactions"
	// OutputApproxInteractions is what XGBoost derives from approximate contributions.
	OutputApproxInteractions Output = "approx_interactions"
	// OutputClass is only the likeliest class: its name, or its number if the model names none.
	OutputClass Output = "class"
	// OutputLeaf is the node that the row reaches in each tree.
	OutputLeaf Output = "leaf"
)

// ExecJob describes running a program on every worker, with a tracker up.
type ExecJob struct {
	// Command is the program and its arguments. No shell reads them.
	Command []string `json:"command"`

	// Cluster says where the job runs.
	Cluster Cluster `json:"cluster,omitzero"`
}
