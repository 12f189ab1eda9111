package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"loopx/aggregates"
	"loopx/events"
	"loopx/projections"
)

const (
	goalsPerPage = 50
	needsPerPage = 10
	runningShown = 10
)

// Group says where a goal belongs on the first screen.
type Group string

// The groups. A goal that runs while one of its todos is at a gate needs you.
const (
	NeedsYou Group = "needs_you"
	Running  Group = "running"
	Idle     Group = "idle"
	Finished Group = "finished"
)

// Goal is a goal's row, as `loopx goal list` gives it, and its place on the page.
type Goal struct {
	projections.Summary
	Group Group `json:"group"`
	// Interrupted is set when the process that ran its open turn has died.
	Interrupted bool `json:"interrupted,omitempty"`
}

func goalOf(summary projections.Summary) Goal {
	goal := Goal{Summary: summary, Group: Idle}
	switch state := summary.State; {
	case len(summary.Gates) > 0 || state == events.Exhausted || state == events.Throttled:
		goal.Group = NeedsYou
	case len(summary.Running) > 0:
		goal.Group = Running
	case state == events.Done || state == events.Cancelled:
		goal.Group = Finished
	}
	return goal
}

// assess adds what the log cannot know, as `loopx status` does: dead processes and busy directories.
func (s *Server) assess(ctx context.Context, g *aggregates.Goal, summary projections.Summary) (_ Goal, err error) {
	summary.Assessment, err = s.operator.ShouldRun(ctx, g)
	goal := goalOf(summary)
	if slices.ContainsFunc(g.Turns, func(turn aggregates.Turn) bool { return turn.Interrupted(g) == summary.Assessment }) {
		goal.Group, goal.Interrupted = NeedsYou, true
	}
	return goal, err
}

// Overview is the first screen.
type Overview struct {
	Totals   Totals     `json:"totals"`
	NeedsYou Page[Goal] `json:"needs_you"`
	Running  Page[Goal] `json:"running"`
	Goals    Page[Goal] `json:"goals"`
}

// Totals sums over every goal, whatever the filter.
type Totals struct {
	Goals      int           `json:"goals"`
	Groups     map[Group]int `json:"groups"`
	OpenTurns  int           `json:"open_turns"`
	Turns      int           `json:"turns"`
	Tokens     int64         `json:"tokens"`
	SpentSlots int           `json:"spent_slots"`
}

func (s *Server) overview(r *http.Request) (Overview, error) {
	q := queryOf(r)
	offset, needsOffset, group := q.number("offset", 0), q.number("needs_offset", 0), Group(q.Get("group"))
	if !slices.Contains([]Group{"", NeedsYou, Running, Idle, Finished}, group) {
		return Overview{}, badRequest("group must be needs_you, running, idle or finished, not %.40q", group)
	}
	if q.err != nil {
		return Overview{}, q.err
	}
	goals, err := s.allGoals(r.Context())
	if err != nil {
		return Overview{}, err
	}
	words := strings.Fields(strings.ToLower(q.Get("q")))
	return Overview{
		Totals:   totalsOf(goals),
		NeedsYou: pageOf(only(goals, func(g Goal) bool { return g.Group == NeedsYou }), needsOffset, needsPerPage),
		Running:  pageOf(only(goals, Goal.runs), 0, runningShown),
		Goals:    pageOf(only(goals, func(g Goal) bool { return cmp.Or(group, g.Group) == g.Group && g.mentions(words) }), offset, goalsPerPage),
	}, nil
}

// allGoals returns unfinished goals first, and the newest first: an order that work does not shuffle.
func (s *Server) allGoals(ctx context.Context) ([]Goal, error) {
	summaries, err := s.board.Goals(ctx, nil)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(summaries, func(a, b projections.Summary) int {
		return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(a.GoalID, b.GoalID))
	})
	goals := make([]Goal, len(summaries))
	for i, summary := range summaries {
		// Only a turn that one process owns can be left behind.
		if goals[i] = goalOf(summary); !slices.ContainsFunc(summary.Running, func(turn projections.OpenTurn) bool { return turn.Owner != "" }) {
			continue
		}
		head, err := s.operator.Store.Load(ctx, summary.GoalID)
		if err == nil {
			goals[i], err = s.assess(ctx, head.Goal, projections.SummaryOf(head.Goal, s.operator.Store.Time()))
		}
		if err != nil {
			return nil, err
		}
	}
	return append(only(goals, func(g Goal) bool { return g.Group != Finished }), only(goals, func(g Goal) bool { return g.Group == Finished })...), nil
}

func (g Goal) runs() bool { return len(g.Running) > 0 && !g.Interrupted }

func (g Goal) mentions(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(g.GoalID + " " + g.Objective + " " + g.Project)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func totalsOf(goals []Goal) Totals {
	totals := Totals{Goals: len(goals), Groups: map[Group]int{NeedsYou: 0, Running: 0, Idle: 0, Finished: 0}}
	for _, goal := range goals {
		totals.Groups[goal.Group]++
		totals.Turns += goal.Quota.Turns
		totals.Tokens += goal.Quota.Tokens
		totals.SpentSlots += goal.Quota.SpentSlots
		if goal.runs() {
			totals.OpenTurns += len(goal.Running)
		}
	}
	return totals
}

func only[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// fleet is apart from the overview, since a roll call waits for members that may never answer.
func (s *Server) fleet(r *http.Request) (projections.Fleet, error) {
	goals, err := s.board.Goals(r.Context(), nil)
	if err != nil {
		return projections.Fleet{}, err
	}
	return projections.FleetFor(r.Context(), s.operator.Store.Bus, goals)
}
