package feed

import (
	"fmt"
	"slices"
	"strings"

	"loopx/events"
)

var eventTypes = events.TypesOf(events.All...)

// Selection says which events a subscriber wants. An empty field selects all.
type Selection struct {
	GoalID string        `json:"goal_id,omitempty"`
	Types  []events.Type `json:"types,omitempty"`
}

// Select returns the selection of a goal and of types as a person typed them, in any case and order.
func Select(goalID string, typeNames []string) (Selection, error) {
	selection, names := Selection{GoalID: goalID}, events.StoredAs(eventTypes)
	for _, name := range typeNames {
		i := slices.IndexFunc(
			names,
			func(t events.Type) bool { return strings.EqualFold(string(t), strings.TrimSpace(name)) },
		)
		if i < 0 {
			return selection, fmt.Errorf("no event type is called %.80q: the types are %s", name, joined(eventTypes))
		}
		selection.Types = append(selection.Types, names[i])
	}
	selection.Types = selection.lifted()
	return selection, nil
}

// Wants reports whether the selection includes events of a type.
func (s Selection) Wants(t events.Type) bool {
	return len(s.Types) == 0 || slices.Contains(s.lifted(), t.Lifted())
}

// lifted returns the types by today's names, since a stored selection may have earlier ones.
func (s Selection) lifted() []events.Type {
	var types []events.Type
	for _, t := range s.Types {
		types = append(types, t.Lifted())
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// String says in words what is selected.
func (s Selection) String() string {
	types, goals := "all events", "all goals"
	if len(s.Types) > 0 {
		types = joined(s.Types)
	}
	if s.GoalID != "" {
		goals = "goal " + s.GoalID
	}
	return types + " of " + goals
}

func joined(types []events.Type) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = string(t)
	}
	return strings.Join(names, ", ")
}
