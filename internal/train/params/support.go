package params

import (
	"slices"
	"strconv"
	"strings"

	"github.com/xgbrun/xgbrun/internal/fault"
)

const (
	maxBinLimit = 1 << 16
	// MaxOutputs is the most classes or quantiles of a model.
	MaxOutputs = 10_000
	// maxTreesPerRound bounds the outputs times num_parallel_tree. The library makes room for all of them at once.
	maxTreesPerRound = 1 << 16
	// maxSampledPairs bounds the pairs that ranking draws for each row, in every round.
	maxSampledPairs = 1 << 16
)

// aliases gives the main name of each alias. Given both, the library would silently take the one that sorts last.
var aliases = map[string]string{
	"learning_rate": "eta", "min_split_loss": "gamma", "reg_alpha": "alpha", "reg_lambda": "lambda",
	"random_state": "seed", "n_jobs": "nthread",
}

// The library decides what is valid. These lists serve only for messages and suggestions.
var (
	names = strings.Fields(`aft_loss_distribution aft_loss_distribution_scale alpha base_score booster
		colsample_bylevel colsample_bynode colsample_bytree device disable_default_eval_metric eta eval_metric
		expectile_alpha gamma grow_policy huber_slope interaction_constraints lambda lambdarank_bias_norm
		lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method
		lambdarank_score_normalization lambdarank_unbiased learning_rate max_bin max_cached_hist_node
		max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves min_child_weight min_split_loss
		monotone_constraints multi_strategy n_jobs ndcg_exp_gain normalize_type nthread num_class
		num_parallel_tree objective one_drop quantile_alpha random_state rate_drop reg_alpha reg_lambda
		sample_type sampling_method scale_pos_weight seed skip_drop subsample tree_method
		tweedie_variance_power verbosity`)
	objectives = strings.Fields(`binary:logistic binary:hinge binary:logitraw count:poisson multi:softprob
		multi:softmax rank:ndcg rank:map rank:pairwise reg:squarederror reg:absoluteerror reg:expectileerror
		reg:gamma reg:logistic reg:pseudohubererror reg:quantileerror reg:squaredlogerror reg:tweedie
		survival:aft survival:cox`)
	metrics = strings.Fields(`aft-nloglik ams auc aucpr cox-nloglik error expectile gamma-deviance
		gamma-nloglik interval-regression-accuracy logloss mae map mape merror mlogloss mphe ndcg
		poisson-nloglik pre quantile rmse rmsle tweedie-nloglik`)
)

// refused gives the reason for each parameter that a job may not set.
var refused = map[string]string{
	"n_estimators":          "use --rounds",
	"num_boost_round":       "use --rounds",
	"num_round":             "use --rounds",
	"early_stopping_rounds": "use --early-stopping",
	"min_delta":             "use --min-delta",
	"class_weight":          "use --class-weight",
	"feature_weights":       "use --feature-weight",
	"enable_categorical":    "categories are always on; see --categorical",
	"missing":               "use --missing",
	"num_trees":             "use --rounds",
	"updater":               "the tree method is always hist",
	"updater_seq":           "the tree method is always hist",
	"process_type":          "rounds can only add trees",
	"gpu_id":                "use device=cuda",
}

// idle gives values that only say what xgbrun does anyway. XGBoost writes them into its configurations, from which people copy.
var idle = map[string][]string{
	"base_score":         {"[]"},
	"num_class":          {"0", "1"},
	"num_feature":        {"0"},
	"num_target":         {"0", "1"},
	"num_trees":          {"0"},
	"process_type":       {"default"},
	"updater":            {"grow_quantile_histmaker"},
	"updater_seq":        {"grow_quantile_histmaker"},
	"specified_updater":  {"false", "0"},
	"predictor":          {"auto", "cpu_predictor"},
	"gpu_id":             {"-1"},
	"missing":            {"nan"},
	"enable_categorical": {"true", "1"},
}

func changesNothing(name, value string) bool {
	return name == "rng_state" || slices.Contains(idle[name], strings.ToLower(value)) // Each round seeds the generator anew.
}

// checkSupported checks one parameter by itself.
func checkSupported(name, value string) error {
	if reason, ok := refused[name]; ok {
		return fault.Input("parameter %s cannot be set: %s", name, reason)
	}
	alone := Values{ByName: map[string]string{name: value}}
	_, notWhole := strconv.Atoi(value)
	switch {
	case value == "" && !strings.HasSuffix(name, "_constraints"):
		return fault.Input("parameter %s has no value", name)
	case name == "tree_method" && value != "hist" && value != "auto":
		return fault.Input("tree_method=%s is not supported: only hist gives the same trees however the rows are split; "+
			"for a GPU, set device=cuda", value)
	case name == "booster" && value == "gblinear":
		return fault.Input("booster=gblinear is not supported: " +
			"libxgboost does not synchronise it, so each worker would train a model of its own")
	case alone.MaxBin() < 2 || alone.MaxBin() > maxBinLimit:
		return fault.Input("max_bin must be between 2 and %d", maxBinLimit)
	case name == "nthread" && notWhole != nil:
		return fault.Input("nthread=%s is not a whole number", value)
	case name == "num_class" && alone.Float(name, 0) > MaxOutputs:
		return fault.Input("num_class=%s is above %d, the limit for classes", value, MaxOutputs)
	}
	return alone.CheckRoundSize(1)
}

// Outputs returns the number of classes, quantiles or targets of a model for so many label columns.
func (p Values) Outputs(labels int) int {
	return max(p.Classes(), labels, len(p.Floats("quantile_alpha")), len(p.Floats("expectile_alpha")))
}

// CheckRoundSize refuses parameters with which a single round of a model with so many outputs would take without end.
func (p Values) CheckRoundSize(outputs int) error {
	if p.SamplesPairs() && p.Pairs() > maxSampledPairs {
		return fault.Input("lambdarank_num_pair_per_sample is above %d, the limit with lambdarank_pair_method=mean", maxSampledPairs)
	}
	if trees := p.Float("num_parallel_tree", 1) * float64(outputs); trees > maxTreesPerRound {
		return fault.Input("num_parallel_tree=%s gives %.0f trees in each round; the limit is %d",
			p.ByName["num_parallel_tree"], trees, maxTreesPerRound)
	}
	return nil
}

// Unused explains a parameter that the library did not take: an error if it is
// unknown, and otherwise a warning.
func (p Values) Unused(name string) (warning string, err error) {
	if !slices.Contains(names, name) {
		return "", fault.Input("unknown parameter %q%s", name, fault.DidYouMean(name, names))
	}
	return "parameter " + name + " has no effect with the objective " + p.Objective(), nil
}

// KnownObjective returns an error if the objective looks misspelled.
func (p Values) KnownObjective() error {
	if slices.Contains(objectives, p.Objective()) {
		return nil
	}
	return fault.Input("unknown objective %q%s", p.Objective(), fault.DidYouMean(p.Objective(), objectives))
}

// Explain turns the library's refusal of these parameters into an error for the user.
func (p Values) Explain(err error) error {
	text := err.Error()
	switch {
	case strings.Contains(text, "Unknown objective function"):
		if unknown := p.KnownObjective(); unknown != nil {
			return unknown
		}
	case strings.Contains(text, "Unknown metric function"):
		for _, metric := range p.Metrics {
			if name, _, _ := strings.Cut(strings.TrimSuffix(metric, "-"), "@"); !slices.Contains(metrics, name) {
				return fault.Input("unknown metric %q%s", metric, fault.DidYouMean(name, metrics))
			}
		}
	}
	return fault.Input("libxgboost refuses the parameters: %v", err)
}

// Suggestions returns the completions of a KEY=VALUE that starts with typed: keys, or values once the key is complete.
func Suggestions(typed string) (all []string) {
	key, _, hasKey := strings.Cut(typed, "=")
	switch {
	case !hasKey:
		for _, name := range names {
			all = append(all, name+"=")
		}
	case key == "objective":
		for _, name := range objectives {
			all = append(all, key+"="+name)
		}
	case key == "eval_metric":
		for _, name := range metrics {
			all = append(all, key+"="+name)
		}
	}
	return slices.DeleteFunc(all, func(s string) bool { return !strings.HasPrefix(s, typed) })
}
