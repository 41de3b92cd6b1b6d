package cgo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Config is the settings in effect, once the library has combined a booster's parameters with its model.
type Config struct {
	Objective string
	// Device is the one in use, which is "cpu" whenever the one asked for is missing.
	Device string
	// Classes is 0 unless the objective is multi-class. Outputs counts classes, targets or quantiles.
	Classes, Outputs int
	// Levels holds the alphas of a quantile or expectile objective.
	Levels []float32
	// ModelParams has the settings of the objective, and num_parallel_tree. A model file stores those.
	ModelParams map[string]string
}

// parseConfig reads a booster's configuration. targets counts the label columns that it is to train on, if any.
func parseConfig(text []byte, targets int) (Config, error) {
	var saved struct {
		Learner struct {
			Generic struct{ Device string } `json:"generic_param"`
			Model   struct {
				Classes int `json:"num_class,string"`
				Targets int `json:"num_target,string"`
			} `json:"learner_model_param"`
			Booster struct {
				Model struct {
					ParallelTrees string `json:"num_parallel_tree"`
				} `json:"gbtree_model_param"`
			} `json:"gradient_booster"`
			// Objective has a name, and groups of settings.
			Objective map[string]any
		}
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return Config{}, fmt.Errorf("libxgboost: unreadable configuration: %w", err)
	}
	learner := saved.Learner
	config := Config{
		Device:      learner.Generic.Device,
		Classes:     learner.Model.Classes,
		ModelParams: map[string]string{"num_parallel_tree": cmp.Or(learner.Booster.Model.ParallelTrees, "1")},
	}
	config.Objective, _ = learner.Objective["name"].(string)
	for _, group := range learner.Objective {
		settings, _ := group.(map[string]any)
		for name, value := range settings {
			config.ModelParams[name] = fmt.Sprint(value)
		}
	}
	// At most one of the two is set.
	levels := config.ModelParams["quantile_alpha"] + config.ModelParams["expectile_alpha"]
	for _, field := range strings.FieldsFunc(levels, func(r rune) bool { return strings.ContainsRune("[](), ", r) }) {
		level, _ := strconv.ParseFloat(field, 32)
		config.Levels = append(config.Levels, float32(level))
	}
	// After 3.4, the library sets a model up only in its first round, and until then reports one target.
	config.Outputs = max(learner.Model.Classes, learner.Model.Targets, targets, len(config.Levels), 1)
	return config, nil
}
