// Package evaluation judges trained models on a set of rows, as a whole and by segment, and compares two of them.
//
// New settles a Spec before any row is read. Each worker then keeps the labels and predictions of its rows in a Share, and Judge
// asks those for what it needs: exact sums, or rows in the order of their scores. So a result is the same, to the last bit, however
// the rows are divided, and no process holds more than its own. The metrics that training has are those of package metric.
package evaluation

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/xgbrun/xgbrun/internal/data/layout"
	"github.com/xgbrun/xgbrun/internal/fault"
	"github.com/xgbrun/xgbrun/internal/train/modelspec"
	"github.com/xgbrun/xgbrun/internal/train/objective"
	"github.com/xgbrun/xgbrun/internal/train/params"
	"github.com/xgbrun/xgbrun/job"
)

// Spec is a job, with all that it leaves to the models filled in.
type Spec struct {
	// Models has the job's model, and then any that it is compared with.
	Models []Model
	Truth  Truth
	// Weight and Group name columns, or are empty.
	Weight, Group string
	By            []string
	// Loose names those of the labels and of By that come from text files, where a cell such as NA is missing.
	Loose []string

	Metrics []string
	// Threshold is the least score of a positive row, for the metrics that name none.
	Threshold float32
	Seed      int64
	Details   bool

	// Notes tells the user of the roles that the job has not named itself.
	Notes []string
}

// Model says how a model's margins become predictions, and what those mean.
type Model struct {
	Scale   Scale
	Params  params.Values
	Outputs int
	// Targets counts the columns of its label.
	Targets int
	// Levels has the alphas of quantiles or expectiles.
	Levels []float32
	// Order, if set, has the model's number for each of the first model's classes.
	Order []int
}

// Scale is what a model's predictions are.
type Scale int

// The scales.
const (
	Value       Scale = iota // on the scale of the label
	Probability              // of the second of two classes
	Logit                    // of that probability
	Decision                 // 0 or 1
	ClassShares              // a probability for each class
	Relevance                // orders the rows of a query
	Hazard
	LogTime
)

func scaleOf(name string) Scale {
	switch {
	case name == "binary:logitraw":
		return Logit
	case name == "binary:hinge":
		return Decision
	case objective.IsBinary(name):
		return Probability
	case objective.IsMulticlass(name):
		return ClassShares
	case objective.IsRanking(name):
		return Relevance
	case name == "survival:cox":
		return Hazard
	case name == "survival:aft":
		return LogTime
	}
	return Value
}

func (m Model) isBinary() bool {
	return m.Scale == Probability || m.Scale == Logit || m.Scale == Decision
}

// classes returns how many the model tells apart in its one label, or 0.
func (m Model) classes() int {
	switch {
	case m.Scale == ClassShares:
		return m.Outputs
	case m.isBinary() && m.Outputs == 1:
		return 2
	}
	return 0
}

// givesChances reports whether the model's predictions are the probabilities of one label's classes.
func (m Model) givesChances() bool {
	return m.Scale == ClassShares || (m.Scale == Probability && m.Outputs == 1)
}

func newModel(file modelspec.Model) Model {
	p := params.Values{ByName: map[string]string{}}
	maps.Copy(p.ByName, file.Annotation.Params) // Only those have a setting that a metric uses but the objective does not.
	maps.Copy(p.ByName, file.Params)
	p.ByName["objective"] = file.Objective
	m := Model{Scale: scaleOf(file.Objective), Params: p, Outputs: file.Outputs, Levels: file.Levels}
	m.Targets = m.Outputs / max(len(m.Levels), 1)
	if m.Scale == ClassShares {
		m.Targets = 1
	}
	return m
}

// Link turns the model's margins, which come row after row, into predictions for the first model's classes. It works in place.
func (m Model) Link(values []float32) {
	switch {
	case m.Order == nil:
	case m.isBinary(): // The model's positive class is the other one.
		for i := range values {
			values[i] = -values[i]
		}
	default:
		own := make([]float32, m.Outputs)
		for row := range slices.Chunk(values, m.Outputs) {
			copy(own, row)
			for class, from := range m.Order {
				row[class] = own[from]
			}
		}
	}
	objective.LinkOf(m.Params.Objective())(values, m.Outputs)
}

// New checks a job against its one or two models, and the columns of its data.
func New(j job.EvalJob, files []modelspec.Model, columns layout.Layout) (s Spec, err error) {
	j, notes := inheritRoles(j, files[0].Annotation, columns)
	s = Spec{Notes: notes, Weight: j.Weight, Group: j.Group, By: j.By, Seed: j.Seed, Details: j.Details}
	for _, file := range files {
		if !objective.Known(file.Objective) {
			return s, fault.Input("xgbrun cannot judge a model with the objective %s", file.Objective)
		}
		s.Models = append(s.Models, newModel(file))
	}
	if len(files) > 1 {
		if err := checkComparable(s.Models[0], s.Models[1]); err != nil {
			return s, err
		}
	}
	if err := fault.All(s.settleTruth(j, files, columns), s.checkRoles(columns), s.settleThreshold(j), s.settleMetrics(j)); err != nil {
		return s, err
	}
	s.shareParams()
	for _, c := range columns.Columns {
		if c.Loose && (slices.Contains(s.Truth.Labels, c.Name) || slices.Contains(s.By, c.Name)) {
			s.Loose = append(s.Loose, c.Name)
		}
	}
	return s, nil
}

// checkComparable refuses two models that do not predict the same kind of thing.
func checkComparable(m, other Model) error {
	standsAlone := func(m Model) bool { return m.Scale == ClassShares || m.Scale == Hazard || m.Scale == LogTime }
	name, otherName := m.Params.Objective(), other.Params.Objective()
	switch {
	case m.Scale != other.Scale && (standsAlone(m) || standsAlone(other)):
		return fault.Input("a model for %s cannot be compared with one for %s", name, otherName)
	case m.Outputs != other.Outputs || m.Targets != other.Targets:
		return fault.Input("the model has %d outputs and --against has %d, so they cannot be compared", m.Outputs, other.Outputs)
	case m.Levels != nil && other.Levels != nil && (name != otherName || !slices.Equal(m.Levels, other.Levels)):
		return fault.Input("a model for %s at %v cannot be compared with one for %s at %v", name, m.Levels, otherName, other.Levels)
	}
	return nil
}

// shareParams makes the first model's settings define the metrics of all. A likelihood still uses each model's own distribution.
func (s *Spec) shareParams() {
	shared := s.Models[0].Params
	shared.Metrics = s.Metrics
	for i, m := range s.Models {
		own := shared
		for _, name := range []string{"objective", "aft_loss_distribution", "aft_loss_distribution_scale"} {
			own = own.With(name, m.Params.ByName[name])
		}
		s.Models[i].Params = own
	}
}

// checkRoles checks the columns that the job names besides the labels.
func (s *Spec) checkRoles(columns layout.Layout) error {
	find := columns.Finder()
	var problems []error
	if s.Weight != "" {
		problems = append(problems, checkNumbers(columns, "weight", s.Weight))
	}
	if s.Group != "" {
		c, err := find("group", s.Group)
		switch {
		case s.Models[0].Outputs > 1 || s.Models[0].Scale == Hazard:
			err = fault.Input("--group does not apply to a model with several outputs, or to survival:cox")
		case err == nil && c.Kind > layout.Real && c.Kind != layout.Text:
			err = fault.File(c.Source, c.Name, "group %q has the type %v, but must hold integers or text", c.Name, c.Type)
		}
		problems = append(problems, err)
	}
	for i, name := range s.By {
		c, err := find("--by", name)
		switch {
		case slices.Index(s.By, name) < i:
			err = fault.File("", name, "--by names column %q twice", name)
		case err == nil && c.Kind == layout.Unsupported:
			err = fault.File(c.Source, name, "--by %q has the type %v, but must hold text, numbers, bools or times", name, c.Type)
		}
		problems = append(problems, err)
	}
	return fault.All(problems...)
}

func checkNumbers(columns layout.Layout, role, name string) error {
	c, err := columns.Finder()(role, name)
	switch {
	case err != nil:
		return err
	case c.Doubt != nil:
		return c.Doubt
	case c.Kind >= layout.Text:
		return fault.File(c.Source, name, "%s %q has the type %v, but must hold numbers", role, name, c.Type)
	}
	return nil
}

func (s *Spec) settleThreshold(j job.EvalJob) error {
	m := s.Models[0]
	switch {
	case j.Threshold == nil && m.Scale == Logit: // A prediction's class is the positive one above these, not at them.
		s.Threshold = math.Nextafter32(0, 1)
	case j.Threshold == nil:
		s.Threshold = math.Nextafter32(0.5, 1)
	case m.Scale == ClassShares:
		return fault.Input("--threshold does not apply to %s, which gives each row its likeliest class", m.Params.Objective())
	case m.Scale == Probability && (*j.Threshold < 0 || *j.Threshold > 1):
		return fault.Input("--threshold is %v, but the model's scores are probabilities, from 0 to 1", *j.Threshold)
	default:
		s.Threshold = float32(*j.Threshold)
	}
	return nil
}

// LabelCheck returns the test for the labels, once they are numbers: it returns "", or what is needed instead.
func (s Spec) LabelCheck() func(float32) string {
	p := s.Models[0].Params
	forObjective, forMetrics := objective.LabelCheck(p), objective.MetricCheck(p, s.Metrics, s.Group != "")
	decides := slices.IndexFunc(s.Metrics, func(metric string) bool { return definitions[kindOf(metric)].binaryLabels })
	if s.Models[0].Scale == ClassShares {
		decides = -1
	}
	return func(label float32) string {
		if need := forObjective(label); need != "" {
			return need + s.Truth.Hint
		}
		if decides >= 0 && (label < 0 || label > 1) {
			return "the metric " + s.Metrics[decides] + " needs labels between 0 and 1"
		}
		return strings.TrimSuffix(forMetrics(label), "; set another eval_metric")
	}
}
