package events

import "slices"

// DecisionRecorded keeps a choice with its alternatives and evidence.
type DecisionRecorded struct {
	DecisionID string `json:"decision_id"`
	TodoID     string `json:"todo_id,omitempty"`
	Choice
}

// ConstraintAdded binds every later turn.
type ConstraintAdded struct {
	ConstraintID string `json:"constraint_id"`
	Text         string `json:"text"`
}

// CauseKind says what calls for a plan.
type CauseKind string

// What can call for a plan.
const (
	CauseObjective      CauseKind = "objective"
	CauseConstraint     CauseKind = "constraint"
	CauseReplanRequired CauseKind = "replan_required"
	CauseDoneWhenFailed CauseKind = "done_when_failed"
	CausePlanRejected   CauseKind = "plan_rejected"
)

// Cause is one reason to plan.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// Ref is the id of the goal, constraint, turn or check behind the cause.
	Ref  string `json:"ref"`
	Text string `json:"text"`
}

// FromPerson reports whether a person, rather than the goal's own turns, gave the cause.
func (c Cause) FromPerson() bool {
	return c.Kind == CauseObjective || c.Kind == CauseConstraint || c.Kind == CausePlanRejected
}

// PlanRequested makes the goal's next turn a planning turn.
type PlanRequested struct {
	Cause Cause `json:"cause"`
}

// Proposal is a plan that waits for a person, with all else that its turn would have left.
type Proposal struct {
	Plan
	Decisions []Choice `json:"decisions,omitempty"`
	Note      *Note    `json:"note,omitempty"`
	// Causes is how many of the goal's causes it answers, from the oldest on.
	Causes int `json:"causes"`
}

// Revision is an accepted plan. The TodoAdded events of its successors come just before it.
type Revision struct {
	PlanID string  `json:"plan_id"`
	Causes []Cause `json:"causes"`
	Reason string  `json:"reason,omitempty"`
	// Successors holds the todos that the plan added.
	Successors          []string `json:"successors,omitempty"`
	SupersededTodos     []string `json:"superseded_todos,omitempty"`
	SupersededDecisions []string `json:"superseded_decisions,omitempty"`
}

// Superseded returns the ids of all that the plan replaces.
func (r Revision) Superseded() []string {
	return slices.Concat(r.SupersededTodos, r.SupersededDecisions)
}

// Planned is the first plan, made from the objective alone.
type Planned struct {
	Revision
}

// Replanned changes course. What it supersedes stays in the log, linked to its successors.
type Replanned struct {
	Revision
}
