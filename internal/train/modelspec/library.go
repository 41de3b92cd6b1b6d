package modelspec

import (
	"github.com/xgbrun/xgbrun/internal/modelfile/annotation"
	"github.com/xgbrun/xgbrun/internal/modelfile/signature"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/internal/train/roles"
)

// Library is what a Spec needs from libxgboost. Package library implements it.
type Library interface {
	// Inspect reads a model file. Its error is the input's fault if the file is not a model.
	Inspect(model []byte) (Model, error)
	// Rehearse trains and evaluates one round on made-up rows. The outcome's Unused is set even if that fails.
	Rehearse(Rehearsal) (Outcome, error)
}

// Model describes a model file.
type Model struct {
	Objective string
	// Classes is 0 unless the objective is multi-class. Outputs counts classes, targets or quantiles.
	Classes, Outputs int
	// Levels holds the alphas of a quantile or expectile objective.
	Levels []float32
	// Params has the parameters that XGBoost itself stores in the file.
	Params     map[string]string
	Features   []signature.Feature
	Annotation annotation.Annotation
	Rounds     int
	// UBJSON is the model as the library saves it, whatever the file's format.
	UBJSON []byte
}

// Rehearsal is a job to try on made-up rows.
type Rehearsal struct {
	Roles  roles.Roles
	Params params.Values
	// Ranks puts the rows in a query. Evaluates asks for the metrics.
	Ranks, Evaluates bool
}

// Outcome is what a Rehearsal showed.
type Outcome struct {
	Outputs int
	// Metrics has the library's names for the metrics, in its order.
	Metrics []string
	// Unused has the parameters that the library does not know, or has no use for.
	Unused []string
}
