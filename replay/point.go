// Package replay audits a goal from its log: the state at a past point, the reasons for it,
// verification, export and import. It runs nothing.
package replay

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/projections"
	"loopx/projections/words"
)

// Point is a place in a goal's history. At most one field is set, and the zero Point is the end.
//
// There is no state in the middle of a decision. A version there stands for the end of the decision
// before, or of the first one. A time stands for the last decision that was made at or before it.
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
	return Point{}, fmt.Errorf(`%.80q is neither a version nor a time: `+
		`give a number from 1, "2026-03-01 14:30" or 2026-03-01T14:30:00Z`, text)
}

// resolve returns the version up to which a fold goes to reach p.
func (p Point) resolve(ctx context.Context, b *bus.Bus, head *store.Head) (uint64, error) {
	switch {
	case p.Version != 0:
		return p.Version, nil
	case p.Time == 0:
		return store.ToEnd, nil
	}
	// Clocks can be wrong, so times are in no order. The search goes back from the end, a mark at a time.
	end := head.Version
	for _, mark := range slices.Backward(append([]store.Mark{{}}, head.Marks...)) {
		var found uint64
		err := head.Revisit(ctx, b, mark, func(step Step) error {
			if n := len(step.Events); n > 0 && step.Events[n-1].Time <= p.Time {
				found = step.Head.Version
			}
			if step.Head.Version >= end {
				return store.ErrStop
			}
			return nil
		})
		if err != nil || found != 0 {
			return found, err
		}
		end = mark.Version
	}
	return 0, fmt.Errorf("goal %s did not exist yet at %s: `%s` shows when it began",
		head.ID, p.Time, words.Command(head.ID, "replay"))
}

// Assess returns where g, the state at p, stands or stood. Only of the present are the surroundings known.
func (p Point) Assess(ctx context.Context, o *projections.Observer, g *state.Goal) (aggregates.Assessment, error) {
	if p == (Point{}) {
		return o.Assess(ctx, g)
	}
	then := aggregates.Assess(g, p.moment(g, 0))
	then.Driven = len(g.Turns) > 0 // its turns did run
	return then, nil
}

// moment returns the time at which to assess g: quota and back-off depend on it.
func (p Point) moment(g *state.Goal, now events.Time) events.Time {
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
func (p Point) Check(g *state.Goal) error {
	if p.Version > g.Version {
		text := fmt.Sprintf("goal %s has no version %d: its last is %d", g.ID, p.Version, g.Version)
		return &aggregates.Error{Code: aggregates.CodeInvalid, Text: text}
	}
	return nil
}
