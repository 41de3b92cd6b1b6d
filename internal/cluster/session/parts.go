package session

import "github.com/xgbrun/xgbrun/internal/data/parts"

// ReportPart tells the driver that a part of a prediction is written. It does not go through
// the coordinator, which may be waiting for a frozen worker, or be lost itself.
func (s *Session) ReportPart(part parts.Part) { s.driver.Post(part) }
