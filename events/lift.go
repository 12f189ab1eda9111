package events

// This file is all that knows the earlier schemas. An event is lifted to today's shape as it is
// read; its stored bytes, and so its hash, never change.

// renamed maps the types that schema 1 had for checks to those that every turn has now.
var renamed = map[Type]Type{
	"CheckStarted": "TurnStarted",
	"Checked":      "Validated",
	"CheckEnded":   "TurnEnded",
}

// Lifted returns today's name for a type that may be in the subject of a stored event.
func (t Type) Lifted() Type {
	if current, retired := renamed[t]; retired {
		return current
	}
	return t
}

// StoredAs returns every name under which events of these types lie in a log.
func StoredAs(types []Type) []Type {
	var names []Type
	for _, t := range types {
		names = append(names, t)
		for retired, current := range renamed {
			if current == t {
				names = append(names, retired)
			}
		}
	}
	return names
}

// liftData fills in what schema 1 left unsaid.
func liftData(data Data) {
	for _, tree := range TreesOf(data) {
		tree.Snapshot = !tree.IsZero() && tree.Pack == ""
	}
	if started, is := data.(*TurnStarted); is {
		started.Steps = []Step{StepWork, StepCheck, StepLand}
		if started.Purpose.IsCheck() {
			started.Steps = []Step{StepCheck, StepLand}
		}
	}
}
