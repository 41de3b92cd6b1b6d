package search

// firstPoint returns the point nearest to values that do well on most data. Other parameters start in the middle.
func (s *Study) firstPoint() point {
	// How far boosting gets depends on eta times the rounds. Under early stopping, the rounds are often only a generous limit.
	eta := 20 / float64(max(s.config.Rounds, 1))
	if s.config.Stopping.Patience > 0 {
		eta = max(eta, 0.05)
	}
	usual := map[string]float64{
		"eta": min(eta, 0.3), "max_depth": 5, "min_child_weight": 5, "alpha": 1, "lambda": 5, "gamma": 0,
		"subsample": 0.85, "colsample_bytree": 0.8, "max_bin": 256, "scale_pos_weight": 1, "num_parallel_tree": 1,
	}
	p := make(point, len(s.grid))
	for i, a := range s.grid {
		p[i] = a.at(0.5)
		if value, known := usual[a.name]; known {
			p[i] = a.nearest(numberText(value))
		}
	}
	return p
}

// sensitivity says how fast the score is expected to change along a parameter's range.
func sensitivity(name string) float64 {
	switch name {
	case "eta", "max_depth", "max_leaves":
		return 16
	case "subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode":
		return 1.5
	}
	return 4
}

// expense says how costly the rounds at a point are, from 0 for the smallest trees of the space to 1 for the largest.
func (g grid) expense(p point) float64 {
	for i, a := range g {
		if a.name == "max_depth" || a.name == "max_leaves" {
			if number(a.values[p[i]]) == 0 { // It sets no limit.
				return 1
			}
			return a.positions[p[i]]
		}
	}
	return 0
}
