package model

// SetMaxInputs lets a test see a small batch scored in slices.
func (s *Scorer) SetMaxInputs(n int64) { s.maxInputs = n }
