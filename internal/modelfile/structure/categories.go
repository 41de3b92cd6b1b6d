package structure

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxCategories is the library's limit: a category must be exact as a float32.
const maxCategories = 1 << 24

// categoricalSplits lists the categories that go right, for each node of a tree that splits by category.
type categoricalSplits struct {
	// hasTypes is false in models from before XGBoost 1.3. types has 1 for a categorical node, and 0 for any other.
	hasTypes bool
	types    []int32
	// The node nodes[i] has sizes[i] of categories, from starts[i] on.
	nodes, starts, sizes, categories []int32
}

func (s *categoricalSplits) reset() {
	*s = categoricalSplits{types: s.types[:0], nodes: s.nodes[:0], starts: s.starts[:0], sizes: s.sizes[:0], categories: s.categories[:0]}
}

func (s *categoricalSplits) members(d *decoder) []member {
	return []member{
		{"split_type", optional, func() {
			s.hasTypes = true
			s.types = d.integers(s.types)
		}},
		{"categories_nodes", optional, func() { s.nodes = d.integers(s.nodes) }},
		{"categories_segments", optional, func() { s.starts = d.integers(s.starts) }},
		{"categories_sizes", optional, func() { s.sizes = d.integers(s.sizes) }},
		{"categories", optional, func() { s.categories = d.integers(s.categories) }},
	}
}

// of returns the categories of nodes[i].
func (s *categoricalSplits) of(i int) []int32 { return s.categories[s.starts[i]:][:s.sizes[i]] }

func (s *categoricalSplits) check(nodes int) error {
	if s.hasTypes && len(s.types) != nodes {
		return lengthError("split_type", len(s.types), nodes, "nodes")
	}
	listed := 0
	for node, splitType := range s.types {
		switch {
		case splitType == 0:
		case splitType != 1:
			return fmt.Errorf("node %d has the split_type %d", node, splitType)
		case listed == len(s.nodes) || int(s.nodes[listed]) != node:
			return fmt.Errorf("node %d is categorical, but is not the next in categories_nodes", node)
		default:
			listed++
		}
	}
	if len(s.nodes) != listed || len(s.starts) != listed || len(s.sizes) != listed {
		return fmt.Errorf("categories_nodes, categories_segments and categories_sizes do not all list its %d categorical nodes", listed)
	}
	end := 0
	for i, node := range s.nodes {
		if int(s.starts[i]) != end || s.sizes[i] < 1 {
			return fmt.Errorf("the categories of node %d are empty, or do not follow those of the node before", node)
		}
		end += int(s.sizes[i])
	}
	if end != len(s.categories) {
		return fmt.Errorf("categories has the length %d, but categories_sizes adds up to %d", len(s.categories), end)
	}
	for _, category := range s.categories {
		if category < 0 || category >= maxCategories {
			return fmt.Errorf("the category %d is out of range", category)
		}
	}
	return nil
}

// categoryNames is the member "cats", in which models since XGBoost 3.1 name the categories of their features.
type categoryNames struct {
	// counts has the number of names of each feature.
	counts []int
	// starts is feature_segments, the running sum of counts. order is sorted_idx, which sorts the names of each feature.
	starts, order []int32
}

func (c *categoryNames) read(d *decoder) {
	d.object(
		member{"enc", required, func() { d.list(func() { c.readFeature(d) }) }},
		member{"feature_segments", required, func() { c.starts = d.integers(nil) }},
		member{"sorted_idx", required, func() { c.order = d.integers(nil) }},
	)
}

// readFeature reads the names of one feature: integers with their type, or else bytes of text with offsets into them.
func (c *categoryNames) readFeature(d *decoder) {
	var offsets []int32
	var values int
	var isText, hasType bool
	d.object(
		member{"values", required, func() { values = d.length() }},
		member{"offsets", optional, func() {
			isText = true
			offsets = d.integers(nil)
		}},
		member{"type", optional, func() {
			hasType = true
			d.integer()
		}},
	)
	count := values
	if isText {
		count = max(len(offsets)-1, 0)
	}
	offsetsFit := len(offsets) == 0 || offsets[0] >= 0 && slices.IsSorted(offsets) && int(offsets[count]) <= values
	if !offsetsFit || !isText && !hasType {
		d.failf("in cats, the names of the categories of feature %d cannot be read", len(c.counts))
	}
	if d.err == nil {
		c.counts = append(c.counts, count)
	}
}

// check compares the names with the model. lastCategory has, by feature, the highest category that a split uses.
func (c *categoryNames) check(features int, lastCategory map[int32]int32) error {
	if len(c.counts) == 0 && len(c.starts) == 0 && len(c.order) == 0 {
		return nil
	}
	if len(c.counts) != features {
		return lengthError("in cats, enc", len(c.counts), features, "features")
	}
	errStarts := errors.New("in cats, feature_segments does not count the categories in enc")
	if len(c.starts) != features+1 || c.starts[0] != 0 {
		return errStarts
	}
	for feature, count := range c.counts {
		if int(c.starts[feature+1]) != int(c.starts[feature])+count {
			return errStarts
		}
	}
	if total := int(c.starts[features]); len(c.order) != total {
		return lengthError("in cats, sorted_idx", len(c.order), total, "categories")
	}
	for feature, count := range c.counts {
		for _, category := range c.order[c.starts[feature]:][:count] {
			if category < 0 || int(category) >= count {
				return fmt.Errorf("in cats, sorted_idx has %d for feature %d, which has %d categories", category, feature, count)
			}
		}
	}
	for _, feature := range slices.Sorted(maps.Keys(lastCategory)) {
		if count := c.counts[feature]; count > 0 && int(lastCategory[feature]) >= count {
			return fmt.Errorf("a tree splits on category %d of feature %d, which has %d categories", lastCategory[feature], feature, count)
		}
	}
	return nil
}
