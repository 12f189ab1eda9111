package projections

import (
	"cmp"
	"slices"

	"loopx/events"
)

// Graph is a stretch of the evidence chain as nodes and edges. Its size does not grow with the goal.
type Graph struct {
	// Nodes is in reading order: what led to a node comes before it.
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
	// The graph shows Limit steps from Offset on, of Total, together with what explains them.
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
	Total  int `json:"total"`
}

// The kinds of node that no chain links to.
const (
	NodeObjective LinkKind = "objective"
	// NodeTurns and NodeDecisions stand for several that are not drawn.
	NodeTurns     LinkKind = "turns"
	NodeDecisions LinkKind = "decisions"
)

// Node is one box of the graph. The field that its kind names is set.
type Node struct {
	// Key is the kind and the id together, since a todo may have any id.
	Key  string   `json:"key"`
	Kind LinkKind `json:"kind"`
	// TodoID is the todo that a turn or a decision belongs to.
	TodoID string `json:"todo_id,omitempty"`

	Constraint *ConstraintEvidence `json:"constraint,omitempty"`
	Plan       *PlanEvidence       `json:"plan,omitempty"`
	Todo       *Todo               `json:"todo,omitempty"`
	Turn       *Turn               `json:"turn,omitempty"`
	Decision   *DecisionEvidence   `json:"decision,omitempty"`
	// Count is how many a folded node stands for.
	Count int `json:"count,omitempty"`
}

// Edge joins two nodes by key.
type Edge struct {
	From string   `json:"from"`
	To   string   `json:"to"`
	Kind EdgeKind `json:"kind"`
}

// EdgeKind says how an edge reads.
type EdgeKind string

// The kinds of edge.
const (
	LedTo        EdgeKind = "led_to"
	Caused       EdgeKind = "caused"
	SupersededBy EdgeKind = "superseded_by"
)

const (
	// A longer run of turns is folded, but for its last ones.
	turnsInRun      = 3
	decisionsOnTodo = 3
	// contextOfPlan bounds the causes, and the superseded steps, that a plan brings into view.
	contextOfPlan = 8
	objectiveKey  = string(NodeObjective)
)

// Key returns the key of the node that a link points to.
func (l Link) Key() string { return string(l.Kind) + ":" + l.ID }

// GraphOf draws limit steps of the evidence. A negative offset asks for those around the present work.
func GraphOf(evidence Evidence, offset, limit int) Graph {
	d := drawing{outline: outlineOf(evidence), drawn: map[Link]string{}}
	if offset < 0 {
		offset = min(d.present()-limit/2, len(d.steps)-limit)
	}
	offset = max(0, min(offset, len(d.steps)-1))
	d.Graph = Graph{
		Nodes:  []Node{{Key: objectiveKey, Kind: NodeObjective}},
		Edges:  []Edge{},
		Offset: offset,
		Limit:  limit,
		Total:  len(d.steps),
	}

	shown := d.withContext(d.steps[offset:min(len(d.steps), offset+limit)])
	for _, step := range d.steps {
		if shown[step.Link] {
			d.draw(step)
		}
	}
	return d.Graph
}

// drawing is a graph in the making.
type drawing struct {
	outline
	Graph
	// drawn holds the key of the node that shows each link, which for a folded turn is its fold's.
	drawn map[Link]string
}

func (d *drawing) add(link Link, node Node, parent string) string {
	node.Key, node.Kind = link.Key(), link.Kind
	d.Nodes = append(d.Nodes, node)
	d.drawn[link] = node.Key
	d.Edges = append(d.Edges, Edge{cmp.Or(parent, objectiveKey), node.Key, LedTo})
	return node.Key
}

func (d *drawing) draw(s step) {
	switch s.Kind {
	case LinkConstraint:
		d.add(s.Link, Node{Constraint: d.constraints[s.ID]}, "")
	case LinkPlan:
		d.drawPlan(d.plans[s.ID])
	case LinkDecision:
		decision, parent := d.decisions[s.ID], ""
		if plan := d.plannedBy[decision.TurnID]; plan != nil {
			parent = d.drawn[Link{LinkPlan, plan.PlanID}]
		}
		d.add(s.Link, Node{Decision: decision}, parent)
	case LinkTodo:
		todo := d.todos[s.ID]
		key := d.add(s.Link, Node{Todo: &todo.Todo}, d.drawn[Link{LinkPlan, todo.PlanID}])
		d.drawRun(todo.Turns, key)
		d.drawDecisions(s.ID, key)
	case LinkTurn:
		d.drawRun(s.run, d.drawn[Link{LinkConstraint, d.constraintBehind(s.run[len(s.run)-1])}])
	}
}

func (d *drawing) drawPlan(plan *PlanEvidence) {
	var causes []string
	for _, cause := range plan.Causes {
		if key := d.drawn[linkOfCause(cause)]; key != "" {
			causes = append(causes, key)
		}
	}
	parent := d.drawn[Link{LinkTurn, plan.TurnID}]
	if parent == "" && len(causes) > 0 {
		parent = causes[0]
	}
	key := d.add(Link{LinkPlan, plan.PlanID}, Node{Plan: plan}, parent)
	// One constraint already leads to the plan, by way of its planning turn.
	direct := d.drawn[Link{LinkConstraint, d.constraintBehind(plan.TurnID)}]
	for _, cause := range causes {
		if cause != parent && cause != direct {
			d.Edges = append(d.Edges, Edge{cause, key, Caused})
		}
	}
	for _, link := range supersededLinks(plan) {
		if old := d.drawn[link]; old != "" {
			d.Edges = append(d.Edges, Edge{old, key, SupersededBy})
		}
	}
}

// drawRun draws turns one after another.
func (d *drawing) drawRun(turnIDs []string, previous string) {
	if len(turnIDs) > turnsInRun {
		folded := turnIDs[:len(turnIDs)-turnsInRun+1]
		previous = d.add(Link{NodeTurns, folded[0]}, Node{TodoID: d.turns[folded[0]].TodoID, Count: len(folded)},
			previous)
		for _, id := range folded {
			d.drawn[Link{LinkTurn, id}] = previous
		}
		turnIDs = turnIDs[len(folded):]
	}
	for _, id := range turnIDs {
		previous = d.add(Link{LinkTurn, id}, Node{TodoID: d.turns[id].TodoID, Turn: d.turns[id]}, previous)
	}
}

// drawDecisions draws what a todo's turns decided. If that is a lot, superseded decisions come first.
func (d *drawing) drawDecisions(todoID, todoKey string) {
	all := d.decidedIn[todoID]
	superseded := slices.DeleteFunc(slices.Clone(all),
		func(decision *DecisionEvidence) bool { return decision.Status != Superseded })
	active := slices.DeleteFunc(slices.Clone(all),
		func(decision *DecisionEvidence) bool { return decision.Status == Superseded })
	shown := slices.Concat(superseded, active)[:min(len(all), decisionsOnTodo)]
	for _, decision := range shown {
		d.add(Link{LinkDecision, decision.DecisionID}, Node{TodoID: todoID, Decision: decision},
			d.drawn[Link{LinkTurn, decision.TurnID}])
	}
	if rest := len(all) - len(shown); rest > 0 {
		d.add(Link{NodeDecisions, todoID}, Node{TodoID: todoID, Count: rest},
			cmp.Or(d.drawn[Link{LinkTurn, all[len(all)-1].TurnID}], todoKey))
	}
}

func linkOfCause(cause events.Cause) Link {
	if cause.Kind == events.CauseConstraint {
		return Link{LinkConstraint, cause.Ref}
	}
	return Link{LinkTurn, cause.Ref}
}

func supersededLinks(plan *PlanEvidence) (links []Link) {
	for _, id := range plan.SupersededDecisions {
		links = append(links, Link{LinkDecision, id})
	}
	for _, id := range plan.SupersededTodos {
		links = append(links, Link{LinkTodo, id})
	}
	return links
}
