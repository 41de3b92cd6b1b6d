package advice

// Spread is the weighted mean of some labels, and their sum of squares around it.
type Spread struct{ Weight, Mean, Squares float64 }

// SpreadOf sums up labels. weights may be nil.
func SpreadOf(labels, weights []float32) Spread {
	if len(labels) == 0 {
		return Spread{}
	}
	// Sums are taken around the first label, so that a large mean does not drown a small spread.
	origin := float64(labels[0])
	var total, sum, squares float64
	for i, label := range labels {
		weight := 1.0
		if weights != nil {
			weight = float64(weights[i])
		}
		distance := float64(label) - origin
		total += weight
		sum += weight * distance
		squares += weight * distance * distance
	}
	if total == 0 {
		return Spread{}
	}
	return Spread{Weight: total, Mean: origin + sum/total, Squares: squares - sum*sum/total}
}

// Merge adds the spread of other rows.
func (s *Spread) Merge(other Spread) {
	if other.Weight == 0 {
		return
	}
	part := other.Weight / (s.Weight + other.Weight)
	distance := other.Mean - s.Mean
	s.Squares += other.Squares + distance*distance*s.Weight*part
	s.Mean += distance * part
	s.Weight += other.Weight
}

// TooSmall reports whether the labels differ, but by so little that trees will hardly split. The library makes no split
// that gains less than 1e-6, whatever gamma is. Here that would be a thousandth of all that there is to gain.
func (s Spread) TooSmall() bool { return s.Squares > 0 && s.Squares < 1e-3 }
