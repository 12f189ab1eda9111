package aggregates_test

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/events"
)

// stage plays every role against one goal, in memory and on a clock of its own.
// The scenario files and the property test both drive it, one line at a time.
type stage struct {
	goal *aggregates.Goal
	now  events.Time
	log  []events.Event
	ids  int
	// tree is the project as the last host left it.
	tree events.Tree
}

func newStage() *stage {
	return &stage{goal: &aggregates.Goal{ID: "g"}, now: events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), tree: events.Tree{ID: "origin"}}
}

// words is a line's arguments: bare words, and key=value pairs in which _ stands for a space.
type words []string

func (w words) get(key string) string {
	for _, word := range w {
		if value, found := strings.CutPrefix(word, key+"="); found {
			return strings.ReplaceAll(value, "_", " ")
		}
	}
	return ""
}

func (w words) has(word string) bool {
	return strings.Contains(" "+strings.Join(w, " ")+" ", " "+word+" ")
}

func (w words) list(key string) []string {
	return strings.FieldsFunc(w.get(key), func(r rune) bool { return r == ',' })
}

func (w words) number(key string, otherwise int) int {
	if n, err := strconv.Atoi(w.get(key)); err == nil {
		return n
	}
	return otherwise
}

func (s *stage) id() string {
	s.ids++
	return strconv.Itoa(s.ids)
}

func (s *stage) do(command aggregates.Command) error {
	d := aggregates.Begin(s.goal, aggregates.Occasion{Now: s.now, CommandID: s.id(), NewID: s.id})
	if err := d.Decide(command); err != nil {
		return err
	}
	s.goal, s.log = d.Goal, append(s.log, d.Events...)
	return nil
}

// play carries out one line.
func (s *stage) play(line string) error {
	verb, rest, _ := strings.Cut(line, " ")
	w := words(strings.Fields(rest))
	first := append(w, "")[0]
	switch verb {
	case "create":
		created := events.GoalCreated{Objective: "objective", Settings: settings(aggregates.DefaultSettings(), w)}
		if created.Settings.Isolated {
			created.Head = s.tree
		}
		return s.do(aggregates.CreateGoal{GoalCreated: created, Plan: w.has("plan")})
	case "set":
		return s.do(aggregates.ConfigureGoal{Objective: s.goal.Objective, Settings: settings(s.goal.Settings, w)})
	case "todo":
		return s.do(aggregates.AddTodo{TodoSpec: spec(first, w)})
	case "edit":
		return s.do(aggregates.EditTodo{TodoSpec: spec(first, w)})
	case "declare":
		return s.do(aggregates.DeclareTodos(specs(w)))
	case "drop":
		return s.do(aggregates.CancelTodo{TodoID: first})
	case "reopen":
		return s.do(aggregates.ReopenTodo{TodoID: first})
	case "decide":
		return s.do(aggregates.AddDecision{DecisionID: first, Choice: events.Choice{Text: first}})
	case "replan":
		return s.do(aggregates.Replan{Constraint: "be small", Supersede: w.list("supersede"), Todos: w.list("todos")})
	case "answer":
		answer := events.GateAnswered{GateID: s.goal.FullID("gate", first), Text: w.get("text"), AcceptChanges: w.has("accept-changes")}
		return s.do(aggregates.AnswerGate{GateAnswered: answer})
	case "pause":
		return s.do(aggregates.PauseGoal{})
	case "resume":
		return s.do(aggregates.ResumeGoal{})
	case "give-up":
		return s.do(aggregates.CancelGoal{})
	case "sleep":
		pause, err := time.ParseDuration(first)
		s.now = s.now.Add(pause)
		return err
	case "start":
		return s.start(w)
	case "check":
		return s.do(aggregates.StartCheck{Opening: events.Opening{Purpose: events.CheckTodo, TodoID: first}})
	case "sync":
		incoming := &events.Sync{Commit: "c0ffee", Incoming: events.Span{From: s.goal.Origin, To: events.Tree{ID: "theirs"}}}
		return s.do(aggregates.StartCheck{Opening: events.Opening{Purpose: events.CheckSync}, Sync: incoming})
	case "settle":
		return s.do(aggregates.Settle{})
	case "turn":
		return s.wholeTurn(w)
	default:
		return s.playOnTurn(verb, w)
	}
}

// playOnTurn acts on the turn that on=N names, or else on the oldest open one.
func (s *stage) playOnTurn(verb string, w words) error {
	turn := s.goal.Turn(s.goal.FullID("turn", w.get("on")))
	if w.get("on") == "" && len(s.goal.Turns) > 0 {
		turn = &s.goal.Turns[0]
	}
	if turn == nil {
		return errors.New("no such turn is under way")
	}
	switch verb {
	case "claim":
		return s.claim(turn)
	case "report":
		return s.report(turn, w)
	case "take":
		return s.do(aggregates.ClaimValidation{TurnID: turn.ID, ValidationClaimed: events.ValidationClaimed{Attempt: turn.Validation + 1}})
	case "judge":
		return s.judge(turn, w)
	case "cancel":
		return s.do(aggregates.CancelTurn{TurnID: turn.ID})
	default:
		panic("unknown verb " + verb)
	}
}

func settings(s events.Settings, w words) events.Settings {
	s.Runner.Validator.Command.Shell, s.Runner.Place = "check", "here"
	s.Isolated, s.Parallel = s.Isolated || w.has("isolated"), w.number("parallel", s.Parallel)
	s.DoneWhen, s.OnStuck = cmp.Or(w.get("done-when"), s.DoneWhen), cmp.Or(events.OnStuck(w.get("on-stuck")), s.OnStuck)
	s.Budget.AllowedSlots, s.Budget.MaxTurns = w.number("slots", s.Budget.AllowedSlots), w.number("max-turns", s.Budget.MaxTurns)
	s.Budget.WindowHours = float64(w.number("window", int(s.Budget.WindowHours)))
	s.Budget.MaxTotalTokens = int64(w.number("max-tokens", int(s.Budget.MaxTotalTokens)))
	s.Runner.Limits.MaxAttempts = w.number("max-attempts", s.Runner.Limits.MaxAttempts)
	return s
}

func spec(id string, w words) events.TodoSpec {
	return events.TodoSpec{
		TodoID: id, Text: cmp.Or(w.get("text"), "do "+id), Priority: events.Priority(w.get("priority")), After: w.list("after"), Accept: w.get("accept"),
	}
}

// specs reads todos such as b<a, which is b after a.
func specs(todos []string) (all []events.TodoSpec) {
	for _, todo := range todos {
		ids := strings.Split(todo, "<")
		all = append(all, events.TodoSpec{TodoID: ids[0], Text: "do " + ids[0], After: ids[1:]})
	}
	return all
}

// start shelves first, as a session does.
func (s *stage) start(w words) error {
	if todo := s.goal.ToShelve(); todo != nil && s.goal.Assess(s.now).ShouldRun {
		if err := s.do(aggregates.ShelveEdits{TodoID: todo.TodoID}); err != nil {
			return err
		}
	}
	return s.do(aggregates.StartTurn{InstanceID: w.get("key")})
}

func (s *stage) claim(turn *aggregates.Turn) error {
	base := cmp.Or(turn.Base, s.tree)
	if s.goal.Settings.Isolated {
		base = cmp.Or(turn.Base, s.goal.Head)
	}
	s.now = max(s.now, turn.RetryAt)
	return s.do(aggregates.ClaimTurn{TurnID: turn.ID, TurnClaimed: events.TurnClaimed{Attempt: turn.Attempt + 1, Base: base}})
}

// report takes a result kind or a failure kind as its first word.
func (s *stage) report(turn *aggregates.Turn, w words) error {
	report := aggregates.ReportAttempt{TurnID: turn.ID, Report: events.Report{
		Attempt: w.number("attempt", turn.Attempt), Change: events.Change{Tree: turn.Base},
		Usage: events.Usage{InputTokens: int64(w.number("tokens", 0)), Unknown: w.has("unmetered")},
	}}
	if w.has("changed") || w.has("violation") {
		s.tree = events.Tree{ID: "tree" + s.id()}
		report.Change = events.Change{Tree: s.tree, FileCount: 1, Files: []events.FileChange{{Path: "file"}}}
	}
	if w.has("violation") {
		report.Change.Violations = []events.Violation{{Path: "Makefile", Rule: events.RuleProtected}}
	}
	kind := strings.Replace(w[0], "progress", string(events.ValidatedProgress), 1)
	if !strings.Contains(fmt.Sprint(events.ResultKinds), kind) {
		report.Failure = &events.Failure{Kind: events.FailureKind(kind), RetryAfter: events.Seconds(w.number("retry-after", 0))}
		return s.do(report)
	}
	report.Result = &events.Result{Kind: events.ResultKind(kind), TodoComplete: w.has("complete"), Summary: w.get("says")}
	for _, text := range w.list("decides") {
		report.Result.Decisions = append(report.Result.Decisions, events.Choice{Text: text})
	}
	if turn.Purpose == events.Planning && !w.has("no-plan") {
		report.Result.Plan = &events.Plan{Supersede: w.list("supersede"), Faults: w.list("fault")}
		for _, todo := range specs(w.list("todos")) {
			report.Result.Plan.Todos = append(report.Result.Plan.Todos, events.PlannedTodo{TodoID: todo.TodoID, Text: todo.Text, After: todo.After})
		}
	}
	return s.do(report)
}

// judge passes, unless verdict= or accept= says otherwise or a plan is bad.
func (s *stage) judge(turn *aggregates.Turn, w words) error {
	status := events.Status(cmp.Or(w.get("verdict"), string(events.Passed)))
	verdict := events.Verdict{Status: status, Attempt: w.number("lease", turn.Validation), Tree: cmp.Or(turn.Work().To, s.tree)}
	if s.goal.Settings.Isolated {
		verdict.Head = s.goal.Head
	}
	if status != events.Passed {
		verdict.Reason = "the check " + string(status)
	}
	verdict.Run = &events.Run{Status: status, Command: turn.Check}
	if turn.Accept != "" && status == events.Passed && turn.ClaimsTodo() {
		verdict.Accept = &events.Run{Command: events.Command{Shell: turn.Accept}, Status: events.Status(cmp.Or(w.get("accept"), string(events.Passed)))}
	}
	if turn.Purpose == events.Planning && turn.Result != nil {
		if err := s.goal.CheckPlan(turn); err != nil {
			verdict.Status, verdict.Reason = events.NotPassed, err.Error()
		}
	}
	return s.do(aggregates.RecordVerdict{TurnID: turn.ID, Verdict: verdict})
}

// wholeTurn starts a turn or a check and sees it to its end. Every attempt ends the same way.
func (s *stage) wholeTurn(w words) error {
	open := len(s.goal.Turns)
	if err := s.start(w); err != nil || len(s.goal.Turns) == open {
		return err
	}
	return s.finish(s.goal.Turns[open].ID, w)
}

func (s *stage) finish(turnID string, w words) (err error) {
	for turn := s.goal.Turn(turnID); turn != nil && err == nil; turn = s.goal.Turn(turnID) {
		switch {
		case turn.Phase == aggregates.Queued:
			err = s.claim(turn)
		case turn.Phase == aggregates.Running:
			err = s.report(turn, w)
		case turn.Phase == aggregates.Settling:
			err = s.play("settle")
		case s.goal.Settings.Isolated && turn.Validation == 0:
			err = s.play("take on=" + turnID)
		default:
			err = s.judge(turn, w)
		}
	}
	return err
}
