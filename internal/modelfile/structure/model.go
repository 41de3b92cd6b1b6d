package structure

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Limits on counts that nothing else in a file need bear out, though memory is allocated by them.
const (
	maxFeatures = 1 << 24
	// These two apply only to a model without rounds.
	maxTreesPerRound = 1 << 20
	maxWeights       = 1 << 28
)

// model is what the checks need to know of a file. Members may come in any order, so they are compared only at the end.
type model struct {
	hasLearner, isSnapshot, hasTrainParams bool

	features, classes, targets int
	// These are the lengths of lists. quantiles is that of quantile_alpha or expectile_alpha.
	names, types, baseScores, quantiles int

	booster string
	forest  forest
	linear  linear
}

// linear is the model of the booster gblinear.
type linear struct {
	present         bool
	weights, rounds int
}

func readModel(d *decoder) *model {
	m := &model{targets: 1, forest: newForest()}
	d.object(
		member{"learner", required, func() { m.readLearner(d) }},
		member{"version", optional, func() {
			if len(d.integers(nil)) < 3 {
				d.failf("version does not have three numbers")
			}
		}},
		member{"Config", optional, func() { m.isSnapshot = d.skip().Marker == '{' }},
	)
	return m
}

func (m *model) readLearner(d *decoder) {
	m.hasLearner = true
	d.object(
		member{"learner_model_param", required, func() { m.readParams(d) }},
		member{"objective", required, func() { m.readObjective(d) }},
		member{"gradient_booster", required, func() { m.readBooster(d) }},
		member{"attributes", required, func() { d.object() }},
		member{"feature_names", optional, func() { m.names = d.length() }},
		member{"feature_types", optional, func() { m.types = d.length() }},
		member{"learner_train_param", optional, func() { m.hasTrainParams = d.skip().Marker == '{' }},
	)
}

func (m *model) readParams(d *decoder) {
	d.object(
		member{"num_feature", required, func() { m.features = d.count() }},
		member{"num_class", required, func() { m.classes = d.count() }},
		member{"num_target", optional, func() { m.targets = d.count() }},
		member{"base_score", required, func() { m.baseScores = readNumberList(d) }},
	)
}

func (m *model) readObjective(d *decoder) {
	var clicked, unclicked int
	readAlphas := func() { m.quantiles = readNumberList(d) }
	d.object(
		member{"name", required, func() { d.text() }},
		member{"quantile_loss_param", optional, func() { d.object(member{"quantile_alpha", required, readAlphas}) }},
		member{"expectile_loss_param", optional, func() { d.object(member{"expectile_alpha", required, readAlphas}) }},
		// Unbiased ranking keeps two biases for each position, and the library takes the length of one list for both.
		member{"ti+", optional, func() { clicked = d.length() }},
		member{"tj-", optional, func() { unclicked = d.length() }},
	)
	if clicked != unclicked {
		d.failf("ti+ and tj- differ in length")
	}
}

// readNumberList reads a parameter such as "5E-1" or "[0.1,0.9]", and returns how many numbers it has.
// The library parses it as a JSON document of its own, with no guard against empty or deeply nested ones.
func readNumberList(d *decoder) (length int) {
	text := strings.TrimSpace(d.text())
	if strings.IndexAny(text, "[(") == 0 && strings.IndexAny(text, "])") == len(text)-1 {
		text = strings.TrimSuffix(text[1:len(text)-1], ",")
		if text == "" {
			return 0
		}
	}
	for number := range strings.SplitSeq(text, ",") {
		if _, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err != nil {
			d.failf("%s is not a number or a list of numbers", d.key)
		}
		length++
	}
	return length
}

func (m *model) readBooster(d *decoder) {
	readTrees := func() { d.object(m.forest.members(d)...) }
	d.object(
		member{"name", required, func() { m.booster = d.text() }},
		member{"model", optional, func() {
			d.object(append(m.forest.members(d), m.linear.members(d)...)...)
			m.forest.layouts = append(m.forest.layouts, "gbtree")
		}},
		// Before XGBoost 3.3, a booster with dropout wrapped a gbtree, and kept the weights of the trees beside it.
		member{"gbtree", optional, func() {
			d.object(member{"model", required, readTrees})
			m.forest.layouts = append(m.forest.layouts, "dart")
		}},
		member{"weight_drop", optional, func() { m.forest.weightLists = append(m.forest.weightLists, d.length()) }},
	)
}

func (l *linear) members(d *decoder) []member {
	return []member{
		{"weights", optional, func() {
			l.present = true
			l.weights = d.length()
		}},
		{"boosted_rounds", optional, func() { l.rounds = int(d.integer()) }},
	}
}

// check compares the parts of a model with each other.
func (m *model) check(fileSize int) error {
	outputs := max(m.classes, m.targets)
	switch {
	case m.features < 1 || m.features > maxFeatures:
		return fmt.Errorf("num_feature is %d, but must be from 1 to %d", m.features, maxFeatures)
	case m.targets < 1 || m.classes > 1 && m.targets > 1:
		return fmt.Errorf("num_target is %d, where num_class is %d", m.targets, m.classes)
	case m.names != 0 && m.names != m.features:
		return lengthError("feature_names", m.names, m.features, "features")
	case m.types != 0 && m.types != m.features:
		return lengthError("feature_types", m.types, m.features, "features")
	case m.baseScores != 1 && m.baseScores != outputs:
		return lengthError("base_score", m.baseScores, outputs, "outputs")
	}

	untrained := m.forest.trees == 0 && m.linear.weights == 0
	switch {
	case untrained && (outputs*m.forest.parallelTrees > maxTreesPerRound || outputs*m.features > maxWeights):
		return fmt.Errorf("it has no rounds, but claims %d outputs, %d features and %d parallel trees",
			outputs, m.features, m.forest.parallelTrees)
	case !untrained && m.quantiles != 0 && outputs%m.quantiles != 0:
		return lengthError("the objective's alpha", m.quantiles, outputs, "outputs")
	}

	switch m.booster {
	case "gbtree", "dart":
		return m.forest.check(m.booster, m.features, outputs, fileSize)
	case "gblinear":
		return m.linear.check(m.features, outputs)
	}
	return fmt.Errorf("the booster %.20q is unknown", m.booster)
}

func (l *linear) check(features, outputs int) error {
	needed := (features + 1) * outputs // Each output also has a bias.
	switch {
	case !l.present:
		return errors.New("weights is missing")
	case l.rounds < 0:
		return fmt.Errorf("boosted_rounds is %d", l.rounds)
	case l.weights == 0 && l.rounds == 0:
		return nil
	case l.weights != needed:
		return fmt.Errorf("weights has %d values, but %d features and %d outputs need %d", l.weights, features, outputs, needed)
	}
	return nil
}

func lengthError(key string, length, count int, things string) error {
	return fmt.Errorf("%s has the length %d, but the number of %s is %d", key, length, things, count)
}
