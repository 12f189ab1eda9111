package mcpserver

import (
	"context"
	"os"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"loopx/aggregates"
	"loopx/cmd/loopx/detach"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
)

// Standing is where a goal stands. Every tool that names a goal returns it.
type Standing struct {
	GoalBar string `json:"goal_bar" jsonschema:"progress and cost on one line, to show to the user as it is"`
	Driven  bool   `json:"driven" jsonschema:"whether a process is driving the goal; if not, and should_run is set, it needs start_work"`
	projections.Summary
	Shortened bool `json:"shortened,omitempty" jsonschema:"set if long texts or lists were cut; loopx status has them whole"`
}

func (s *server) standing(ctx context.Context, g *aggregates.Goal) (standing Standing, err error) {
	summary := projections.SummaryOf(g, s.node.Store.Time())
	if summary.Assessment, err = s.node.ShouldRun(ctx, g); err != nil {
		return standing, err
	}
	standing.Summary, standing.Shortened = shorten(summary)
	standing.GoalBar = string(new(render.Terminal).GoalBar(summary))
	standing.Driven, err = detach.Driven(ctx, s.node, g)
	return standing, err
}

// The names of the lists that can be read on in.
const (
	todoList       = "todos"
	decisionList   = "decisions"
	constraintList = "constraints"
	planList       = "plans"
	turnList       = "turns"
)

type (
	statusList   string
	evidenceList string
)

type query[List ~string] struct {
	GoalRef
	List   List `json:"list,omitempty" jsonschema:"fill only this list, with more of its items"`
	Offset uint `json:"offset,omitempty" jsonschema:"the next_offset of that list's last page"`
}

// window returns the part of a list that the query asks for.
func (q query[List]) window(list List) window {
	switch q.List {
	case "":
		return window{q.Offset, glimpseBytes}
	case list:
		return window{q.Offset, pageBytes}
	default:
		return window{}
	}
}

// Status is the result of get_status.
type Status struct {
	Standing
	Validator   string                       `json:"validator"`
	RunLog      string                       `json:"run_log,omitempty" jsonschema:"the file in which background runs say what they did, and why they stopped"`
	Todos       Page[projections.Todo]       `json:"todos"`
	Decisions   Page[projections.Decision]   `json:"decisions"`
	Constraints Page[events.ConstraintAdded] `json:"constraints"`
}

func (s *server) getStatus(ctx context.Context, _ *mcp.CallToolRequest, in query[statusList]) (*mcp.CallToolResult, Status, error) {
	head, err := s.load(ctx, in.GoalRef)
	if err != nil {
		return nil, Status{}, err
	}
	whole := projections.StatusOf(head.Goal, s.node.Store.Time())
	var open, closed []projections.Todo
	for _, todo := range whole.Todos {
		if todo.Status == aggregates.TodoOpen {
			open = append(open, todo)
		} else {
			closed = append(closed, todo)
		}
	}
	status := Status{
		Todos:       pageOf(append(open, projections.NewestFirst(closed)...), in.window(todoList)),
		Decisions:   pageOf(projections.NewestFirst(whole.Decisions), in.window(decisionList)),
		Constraints: pageOf(projections.NewestFirst(whole.Constraints), in.window(constraintList)),
	}
	status.Validator, _ = shorten(head.Settings.Runner.Validator.Command.String())
	if log := detach.LogFile(s.node.Machine, head.ID); exists(log) {
		status.RunLog = log
	}
	status.Standing, err = s.standing(ctx, head.Goal)
	return nil, status, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Evidence is the result of get_evidence.
type Evidence struct {
	Standing
	Decisions   Page[projections.DecisionEvidence]   `json:"decisions"`
	Constraints Page[projections.ConstraintEvidence] `json:"constraints"`
	Plans       Page[projections.PlanEvidence]       `json:"plans"`
	Todos       Page[projections.TodoEvidence]       `json:"todos"`
	Turns       Page[*projections.Turn]              `json:"turns"`
	Hash        events.Digest                        `json:"hash" jsonschema:"the hash of the goal's last event"`
}

func (s *server) getEvidence(ctx context.Context, _ *mcp.CallToolRequest, in query[evidenceList]) (*mcp.CallToolResult, Evidence, error) {
	head, err := s.load(ctx, in.GoalRef)
	if err != nil {
		return nil, Evidence{}, err
	}
	whole, err := s.history(head.ID).Evidence(ctx, s.node.Store, head, s.node.Store.Time())
	if err != nil {
		return nil, Evidence{}, err
	}
	evidence := Evidence{
		Decisions:   pageOf(projections.NewestFirst(whole.Decisions), in.window(decisionList)),
		Constraints: pageOf(projections.NewestFirst(whole.Constraints), in.window(constraintList)),
		Plans:       pageOf(projections.NewestFirst(whole.Plans), in.window(planList)),
		Todos:       pageOf(projections.NewestFirst(whole.Todos), in.window(todoList)),
		Turns:       pageOf(projections.NewestFirst(whole.Turns), in.window(turnList)),
		Hash:        whole.Hash,
	}
	evidence.Standing, err = s.standing(ctx, head.Goal)
	return nil, evidence, err
}

// history keeps what was read of the last goal asked about, so that reading on reads no event twice.
func (s *server) history(goalID string) *projections.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastGoal != goalID {
		s.lastGoal, s.lastHistory = goalID, &projections.History{}
	}
	return s.lastHistory
}

type goalQuery struct {
	Project string `json:"project,omitempty" jsonschema:"only the goals of this directory, given as an absolute path"`
	Offset  uint   `json:"offset,omitempty" jsonschema:"the next_offset of the last page"`
}

func (s *server) listGoals(ctx context.Context, _ *mcp.CallToolRequest, in goalQuery) (_ *mcp.CallToolResult, page Page[projections.Summary], err error) {
	goals, err := s.board.Goals(ctx, nil)
	if err != nil {
		return nil, page, err
	}
	if in.Project != "" {
		here, err := s.node.GoalsIn(ctx, in.Project)
		if err != nil {
			return nil, page, err
		}
		slices.Sort(here)
		goals = slices.DeleteFunc(goals, func(goal projections.Summary) bool {
			_, found := slices.BinarySearch(here, goal.GoalID)
			return !found
		})
	}
	return nil, pageOf(goals, window{in.Offset, pageBytes}), nil
}
