package job

// The limits of an EvalJob.
const (
	// MaxSegments is the most distinct values that a column of EvalJob.By may have.
	MaxSegments = 1000
	// MaxConfusionClasses is the most classes for which a result has a confusion matrix.
	MaxConfusionClasses = 256
)

// EvalJob describes judging a model on a set of rows. The same rows and job give the same result on any workers.
type EvalJob struct {
	// Model is the path of an XGBoost model. ModelBytes gives the model itself instead.
	Model      string `json:"model,omitempty"`
	ModelBytes []byte `json:"-"`
	// Against, if set, is the path of a model to compare with, on the same rows. AgainstBytes gives the model itself instead.
	// It may have other features, and its classes in another order.
	Against      string `json:"against,omitempty"`
	AgainstBytes []byte `json:"-"`

	// Data is the set to judge on. Its columns are matched to each model's features by name.
	Data Data `json:"data"`
	// These are as in PredictJob.
	Text                TextFormat        `json:"text,omitzero"`
	Missing             []string          `json:"missing,omitempty"`
	PlainFiles          bool              `json:"plain_files,omitempty"`
	Where               string            `json:"where,omitempty"`
	AsOf                string            `json:"as_of,omitempty"`
	TableVersions       map[string]string `json:"table_versions,omitempty"`
	AllowMissingColumns bool              `json:"allow_missing_columns,omitempty"`
	ByPosition          bool              `json:"by_position,omitempty"`
	Codes               []string          `json:"codes,omitempty"`
	BaseMargin          []string          `json:"base_margin,omitempty"`
	Rounds              Rounds            `json:"rounds,omitempty"`
	// Drop names columns that are not to be the weight or group that the model stores, nor features under ByPosition.
	Drop []string `json:"drop,omitempty"`
	// AgainstRounds selects the rounds of Against. The default is Rounds.
	AgainstRounds Rounds `json:"against_rounds,omitempty"`

	// Labels names the column that holds the truth, or one for each target. The default is those that the model was trained on.
	Labels []string `json:"labels,omitempty"`
	// These are as in Job. The default of each is the column that Model was trained with, if the data has that and Drop does not name it.
	LabelLower string `json:"label_lower,omitempty"`
	LabelUpper string `json:"label_upper,omitempty"`
	Weight     string `json:"weight,omitempty"`
	Group      string `json:"group,omitempty"`
	// Classes names the classes of a model that another program has trained, in the order of their numbers.
	// Of two, it is enough to give as Positive the one that the model gives the probability of.
	Classes  []string `json:"classes,omitempty"`
	Positive string   `json:"positive,omitempty"`

	// Metrics names any of XGBoost's metrics, or "f1", "r2", "threshold-for-precision@0.9" and the like.
	// The default is the usual ones for the model's objective.
	Metrics []string `json:"metrics,omitempty"`
	// Threshold is the least score of a positive row, for the confusion matrix and for accuracy, precision, recall and f1.
	// If it is nil, each row has the class that Predict gives it.
	Threshold *float64 `json:"threshold,omitempty"`
	// By names columns, each of whose values is a segment that gets metrics of its own.
	By []string `json:"by,omitempty"`
	// Seed decides the resamples of a comparison, and the rows that Details are drawn from.
	Seed int64 `json:"seed,omitempty"`
	// Details asks for what a report draws: see EvalDetails.
	Details bool `json:"details,omitempty"`

	// Cluster says where the job runs.
	Cluster Cluster `json:"cluster,omitzero"`
}

// EvalResult is what judging a model gives. A Rank other than the first gets only the Summary.
type EvalResult struct {
	Rows    int64        `json:"rows"`
	Metrics MetricValues `json:"metrics"`
	// MetricNames lists the keys of Metrics in the order of the job.
	MetricNames []string `json:"metric_names"`
	// By has the segments of each column, in the order of their values. That of the missing values comes last.
	By      map[string][]Segment `json:"by,omitempty"`
	Against *Comparison          `json:"against,omitempty"`

	// Objective is the model's, and Labels names the columns that it was judged by.
	Objective string   `json:"objective"`
	Labels    []string `json:"labels"`
	// Classes is set for a classifier with one label. Of two, the second is the positive one.
	Classes []string `json:"classes,omitempty"`
	// Confusion has, for each true class, the weight of the rows that were given each class.
	Confusion [][]float64 `json:"confusion,omitempty"`
	// Calibration divides the probabilities into tenths, and has those that hold any weight.
	// Of more than two classes, it judges the probability of the likeliest.
	Calibration []CalibrationBin `json:"calibration,omitempty"`
	Details     *EvalDetails     `json:"details,omitempty"`

	Summary Summary `json:"summary"`
}

// MetricValues holds values by metric. An undefined one is NaN. In JSON, a value that is not finite is null.
type MetricValues map[string]float64

// Segment is the rows that have one value in a column.
type Segment struct {
	// Value is a string, a bool, an int64 or a float64, or nil for the rows without a value. Times are strings.
	Value   any          `json:"value"`
	Rows    int64        `json:"rows"`
	Metrics MetricValues `json:"metrics"`
	// Against has the metrics of the job's other model.
	Against MetricValues `json:"against,omitempty"`
}

// Comparison is how the model in EvalJob.Against did on the same rows.
type Comparison struct {
	Metrics MetricValues `json:"metrics"`
	// Difference has, for each metric, the value of Model less that of Against.
	Difference map[string]Difference `json:"difference"`
	// Resamples counts those of the paired bootstrap that gave the intervals.
	Resamples int `json:"resamples"`
}

// Difference is a Value, and its 95% confidence interval. What is undefined is NaN, and null in JSON.
type Difference struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// CalibrationBin is the rows whose probabilities lie between Low and High.
type CalibrationBin struct {
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	Weight float64 `json:"weight"`
	// Predicted is their mean probability, and Observed the share of them for which the prediction came true.
	Predicted float64 `json:"predicted"`
	Observed  float64 `json:"observed"`
}

// EvalDetails is what a report draws.
type EvalDetails struct {
	// Curves has those of a classifier's positive class, or of each of its first classes or labels against the rest.
	// AgainstCurves has those of the job's other model, if the models have one output.
	Curves        []Curve `json:"curves,omitempty"`
	AgainstCurves []Curve `json:"against_curves,omitempty"`
	// Residuals has a sample of a regression's rows, with its first label.
	Residuals []Residual `json:"residuals,omitempty"`
	// Importance has all features of the model, the most important first. It is taken on a sample of ImportanceRows.
	Importance     []Importance `json:"importance,omitempty"`
	ImportanceRows int64        `json:"importance_rows,omitempty"`
}

// Curve is how one class is told from the rest, as the threshold falls.
type Curve struct {
	Class string `json:"class"`
	// Points has up to several hundred of the thresholds. Each is exact.
	Points []CurvePoint `json:"points"`
	// Calibration has bins of about equal numbers of rows, if the scores are probabilities.
	Calibration []CalibrationBin `json:"calibration,omitempty"`
}

// CurvePoint is the outcome of taking the rows with a score of at least Threshold as positive.
type CurvePoint struct {
	Threshold         float64 `json:"threshold"`
	Precision         float64 `json:"precision"`
	Recall            float64 `json:"recall"`
	FalsePositiveRate float64 `json:"false_positive_rate"`
}

// Residual is one row's prediction, and its label less that.
type Residual struct {
	Prediction float64 `json:"prediction"`
	Residual   float64 `json:"residual"`
}

// Importance is how far a feature moves the margin: its mean absolute SHAP value, over the rows and the model's outputs.
type Importance struct {
	Feature string  `json:"feature"`
	SHAP    float64 `json:"shap"`
}
