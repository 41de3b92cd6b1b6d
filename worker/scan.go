package worker

import (
	"math"
	"runtime/debug"

	"github.com/xgbrun/xgbrun/cgo"
	"github.com/xgbrun/xgbrun/dmatrix"
	"github.com/xgbrun/xgbrun/internal/data/missing"
	"github.com/xgbrun/xgbrun/internal/protocol"
	"github.com/xgbrun/xgbrun/internal/train/roles"
	"github.com/xgbrun/xgbrun/internal/train/rolling"
)

// dataset is the rows that a worker has read for training.
type dataset struct {
	// plan is the request of Scan, with what Encode has replaced in it.
	plan   protocol.ScanRequest
	spools dmatrix.SpoolOptions
	// sets has the training set, then the validation sets.
	sets []*set
	// whole has the sets as they were read, once others have been made of them.
	whole []*set
	// times has that of each row that was read, if the folds roll.
	times []rolling.Time
	// missing is the values that the job lists as missing.
	missing missing.Values
	// watcher looks at the training rows as they are decoded.
	watcher *watcher
}

// scanned returns the sets as they were read.
func (data *dataset) scanned() []*set {
	if data.whole != nil {
		return data.whole
	}
	return data.sets
}

// scan decodes the training rows, and describes their categories and classes.
func (w *worker) scan(plan protocol.ScanRequest) (reply protocol.ScanReply, err error) {
	w.meter.start(w.session.Waited)
	limitThreads(plan.Worker.Threads)
	if err := checkDevice(plan); err != nil {
		return reply, err
	}
	w.dataset = &dataset{plan: plan}
	if w.dataset.spools, err = w.planSpools(plan); err != nil {
		return reply, err
	}
	if err := w.prepareFrames(plan); err != nil {
		return reply, err
	}
	w.dataset.watcher = newWatcher(plan.Allowance(w.session.Order().Cluster))
	train, err := w.readSet(0)
	if err != nil {
		return reply, err
	}
	w.dataset.sets = []*set{train}
	found := train.describe(plan)
	found.Values = w.dataset.watcher.values
	w.dataset.watcher = nil
	return protocol.ScanReply{Found: found}, nil
}

// encode renumbers the categories and classes of the training rows as agreed, and decodes the validation rows by those.
func (w *worker) encode(agreed protocol.EncodeRequest) (protocol.Nothing, error) {
	data := w.dataset
	before := columnsOf(data.plan)
	data.plan.Roles.Features = agreed.Features
	data.plan.Classes = agreed.Classes
	data.plan.Params = agreed.Params

	train := data.sets[0]
	train.Features = agreed.Features
	for i, column := range columnsOf(data.plan) {
		learned := column.Dictionary != nil && before[i].Dictionary.Categories().Len() == 0
		if learned {
			train.columns[i].Dictionary.Recode(train.Spool.Column(i), column.Dictionary)
			train.Spool.Rest()
		}
	}
	if err := train.settleLabels(data.plan, agreed, data.plan.Holdout.Share() > 0 || data.plan.TrainMetrics); err != nil {
		return protocol.Nothing{}, err
	}
	for i := 1; i < len(data.plan.Sets); i++ {
		valid, err := w.readSet(i)
		if err != nil {
			return protocol.Nothing{}, err
		}
		if err := valid.settleLabels(data.plan, agreed, true); err != nil {
			return protocol.Nothing{}, err
		}
		data.sets = append(data.sets, valid)
	}
	return protocol.Nothing{}, nil
}

// readSet decodes this worker's rows of the i-th set.
func (w *worker) readSet(i int) (s *set, err error) {
	plan := w.dataset.plan
	assigned := plan.Sets[i]
	s = &set{
		Table:   dmatrix.Table{Features: plan.Roles.Features, Fields: plan.Roles.Places()},
		columns: columnsOf(plan), sparse: assigned.Sparse,
	}
	if s.selection, err = w.selectRows(i, assigned, plan.Roles.Group); err != nil {
		return nil, err
	}
	for _, size := range assigned.Queries.Sizes {
		s.Groups = append(s.Groups, uint32(size))
	}
	options := w.dataset.spools
	if s.sparse {
		options.Sparse = len(plan.Roles.Features)
	}
	if s.Spool, err = dmatrix.NewSpool(s.selection.Rows(), len(s.columns), options); err != nil {
		return nil, err
	}
	s.Hashes = assigned.Hashes()
	columns := s.columns
	if w.dataset.watcher != nil {
		columns = w.dataset.watcher.watch(columns)
	}
	columns = w.refuseMissing(columns)
	if plan.Holdout.Time != "" {
		columns = append(columns, w.dataset.timeColumn(s.selection.Rows()))
	}
	if err := s.Spool.Fill(w.session.Context(), s.selection, columns, plan.Worker.Threads); err != nil {
		return nil, err
	}
	if plan.Holdout.Time != "" {
		keepQueriesWhole(w.dataset.times, s.Groups)
	}
	debug.FreeOSMemory() // The decoders' buffers would otherwise stay while the spools are at their largest.

	if err := s.checkBounds(); err != nil {
		return nil, err
	}
	if plan.Ranks {
		return s, s.checkQueryWeights()
	}
	return s, nil
}

// selectRows finds the assigned rows of a set. With a group column, the rows of each query become adjacent.
func (w *worker) selectRows(set int, assigned protocol.Assignment, groupColumn string) (dmatrix.Selection, error) {
	if groupColumn == "" {
		return dmatrix.Select(w.frames[set], assigned.Share), nil
	}
	return dmatrix.SelectQueries(w.session.Context(), w.frames[set], assigned.Share, groupColumn, dmatrix.Queries(assigned.Queries))
}

// columnsOf says how to encode a set. A column whose categories are not agreed yet learns them from its rows.
func columnsOf(plan protocol.ScanRequest) []dmatrix.Column {
	var columns []dmatrix.Column
	for _, feature := range plan.Roles.Features {
		column := dmatrix.Column{Name: feature.Name}
		if feature.Categorical {
			column.Dictionary = dictionaryOf(feature.Categories)
		}
		columns = append(columns, column)
	}
	for _, field := range roles.FieldOrder {
		for _, name := range plan.Roles.Fields[field] {
			column := dmatrix.Column{Name: name, Role: roles.Describe(field), Required: true, Check: fieldChecks[field]}
			if field == cgo.Label && plan.Roles.TextLabel() {
				column.Dictionary = dictionaryOf(cgo.Categories{Text: plan.Classes})
			} else if field == cgo.Label {
				column.Check = earlyLabelCheck(plan)
			}
			columns = append(columns, column)
		}
	}
	return columns
}

// dictionaryOf returns one of just these categories, or one that learns them if there are none.
func dictionaryOf(categories cgo.Categories) *dmatrix.Dictionary {
	if categories.Len() == 0 {
		return dmatrix.NewDictionary()
	}
	return dmatrix.DictionaryOf(categories)
}

// fieldChecks has, for some fields, a function that says what is wrong with a value, or returns "".
var fieldChecks = map[cgo.Field]func(float32) string{
	cgo.Weight:     require("weights must be finite and not negative", isFiniteAndNotNegative),
	cgo.LabelLower: require("times must be finite and not negative", isFiniteAndNotNegative),
	cgo.LabelUpper: require("times must be above 0, or inf where the event was not seen", func(v float32) bool { return v > 0 }),
}

func isFiniteAndNotNegative(v float32) bool { return v >= 0 && v <= math.MaxFloat32 }

// require makes a check that returns the rule for a value that is not valid.
func require(rule string, valid func(float32) bool) func(float32) string {
	return func(v float32) string {
		if valid(v) {
			return ""
		}
		return rule
	}
}
