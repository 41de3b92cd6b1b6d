package table

import (
	"regexp"
	"strings"
	"time"

	"github.com/xgbrun/xgbrun/internal/fault"
)

// AsOf selects a snapshot, by one of its fields. The zero value selects the latest.
type AsOf struct {
	// Version is a Delta version, or an Iceberg snapshot id, which may be followed by a slash and a schema id.
	Version string
	// Time selects the snapshot that was the latest then.
	Time time.Time
}

var versionPattern = regexp.MustCompile(`^-?\d+(/\d+)?$`)

var timeLayouts = []string{"2006-01-02T15:04:05Z07:00", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// ParseAsOf reads a version or a time. A time without a zone is in UTC, and a date means its start.
func ParseAsOf(text string) (AsOf, error) {
	text = strings.TrimSpace(text)
	if text == "" || versionPattern.MatchString(text) {
		return AsOf{Version: text}, nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return AsOf{Time: at}, nil
		}
	}
	return AsOf{}, fault.Input("--as-of %q is neither a version or snapshot id, "+
		"nor a time such as 2024-06-01 or 2024-06-01T12:00:00Z", text)
}

// InCatalog reports whether a path names a table in an Iceberg REST catalog, and so is no file.
func InCatalog(path string) bool {
	return strings.HasPrefix(path, "iceberg+https://") || strings.HasPrefix(path, "iceberg+http://")
}
