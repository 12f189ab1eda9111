// Package replay audits a goal from its log: the state at a past point, the reasons for it,
// verification, export and import. It runs nothing.
package replay

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/events"
)

// Point is a place in a goal's history. A field that is zero sets no bound, so the zero Point is the end.
//
// There is no state in the middle of a decision. A version there stands for the end of the decision
// before, or of the first one.
type Point struct {
	Version uint64
	Time    events.Time
}

// ParsePoint reads a version, or a time. A time that names no zone is in local.
func ParsePoint(text string, local *time.Location) (Point, error) {
	text = strings.TrimSpace(text)
	if version, err := strconv.ParseUint(strings.TrimPrefix(text, "v"), 10, 64); err == nil && version > 0 {
		return Point{Version: version}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), local); err == nil {
			// Times are shown to the second, and one that is copied must include its own event.
			if !strings.Contains(text, ".") {
				at = at.Add(time.Second - time.Microsecond)
			}
			return Point{Time: events.At(at)}, nil
		}
	}
	return Point{}, fmt.Errorf(`%.80q is neither a version nor a time: give a number from 1, "2026-03-01 14:30" or 2026-03-01T14:30:00Z`, text)
}

// includes reports whether a decision that ends at this version and time had been made by then.
func (p Point) includes(version uint64, at events.Time) bool {
	return (p.Version == 0 || version <= p.Version) && (p.Time == 0 || at <= p.Time)
}

// Moment returns the time at which to assess g, the state at p: quota and back-off depend on it.
func (p Point) Moment(g *aggregates.Goal, now events.Time) events.Time {
	switch {
	case p.Version != 0:
		return g.Updated
	case p.Time != 0:
		return p.Time
	default:
		return now
	}
}

// Check refuses a version that the goal has not reached.
func (p Point) Check(g *aggregates.Goal) error {
	if p.Version > g.Version {
		return fmt.Errorf("goal %s has no version %d: its last is %d", g.ID, p.Version, g.Version)
	}
	return nil
}
