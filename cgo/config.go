package cgo

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Config is what a booster's parameters and model come to.
type Config struct {
	Objective string
	// Device is the one in use, which is "cpu" whenever the one asked for is missing.
	Device string
	// Classes is 0 unless the objective is multi-class. Outputs counts classes, targets or quantiles.
	Classes, Outputs int
	// Levels holds the alphas of a quantile or expectile objective.
	Levels []float32
}

func parseConfig(text []byte) (Config, error) {
	var saved struct {
		Learner struct {
			Generic struct{ Device string } `json:"generic_param"`
			Model   struct {
				Classes int `json:"num_class,string"`
				Targets int `json:"num_target,string"`
			} `json:"learner_model_param"`
			Objective struct {
				Name      string
				Quantile  map[string]string `json:"quantile_loss_param"`
				Expectile map[string]string `json:"expectile_loss_param"`
			}
		}
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return Config{}, fmt.Errorf("libxgboost: unreadable configuration: %w", err)
	}
	l := saved.Learner
	config := Config{Objective: l.Objective.Name, Device: l.Generic.Device, Classes: l.Model.Classes, Outputs: max(l.Model.Classes, l.Model.Targets, 1)}
	levels := l.Objective.Quantile["quantile_alpha"] + l.Objective.Expectile["expectile_alpha"]
	for _, field := range strings.FieldsFunc(levels, func(r rune) bool { return strings.ContainsRune("[](), ", r) }) {
		level, _ := strconv.ParseFloat(field, 32)
		config.Levels = append(config.Levels, float32(level))
	}
	return config, nil
}
