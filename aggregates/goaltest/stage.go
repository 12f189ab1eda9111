package goaltest

import (
	"strconv"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// ClockError is how far off the clock is for a line that begins with "ahead" or "behind".
const ClockError = 30 * 24 * time.Hour

// Stage plays every role against one goal, in memory and on a clock of its own, one line at a time.
type Stage struct {
	Goal *state.Goal
	Now  events.Time
	// Settings are what "create" starts from.
	Settings events.Settings
	// Words gives a quota check its reason.
	Words func(aggregates.Assessment) string
	// Log holds the events so far, and Messages the same as a bus takes them.
	Log      []events.Event
	Messages []bus.Message

	hash events.Digest
	ids  int
	// tree is the project as the last host left it.
	tree events.Tree
}

// NewStage returns the stage of a goal that has yet to be created.
func NewStage(goalID string) *Stage {
	settings := aggregates.DefaultSettings()
	settings.Runner.Validator.Command.Shell = "check"
	settings.Runner.Place = "here"
	return &Stage{
		Goal: &state.Goal{ID: goalID}, Now: events.At(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)),
		Settings: settings, tree: events.Tree{ID: "origin"},
		Words: func(a aggregates.Assessment) string { return string(a.Reason) },
	}
}

func (s *Stage) id() string {
	s.ids++
	return strconv.Itoa(s.ids)
}

// Assess returns where the goal stands by its log alone.
func (s *Stage) Assess() aggregates.Assessment { return aggregates.Assess(s.Goal, s.Now) }

// Do makes one decision.
func (s *Stage) Do(command aggregates.Command) error {
	d := aggregates.Begin(s.Goal, aggregates.Occasion{Now: s.Now, CommandID: s.id(), NewID: s.id})
	if err := d.Decide(command); err != nil || len(d.Events) == 0 {
		return err
	}
	messages, err := store.Seal(d.Events, s.hash)
	if err != nil {
		return err
	}
	s.Goal = d.Goal
	s.Log = append(s.Log, d.Events...)
	s.Messages = append(s.Messages, messages...)
	s.hash = d.Events[len(d.Events)-1].Hash
	return nil
}

// Play carries out one line.
func (s *Stage) Play(line string) error {
	verb, rest, _ := strings.Cut(line, " ")
	a := arguments(strings.Fields(rest))
	if command := s.commandOf(verb, a); command != nil {
		return s.Do(command)
	}
	switch verb {
	case "ahead":
		return s.playOff(ClockError, rest)
	case "behind":
		return s.playOff(-ClockError, rest)
	case "sleep":
		pause, err := time.ParseDuration(a.first())
		s.Now = s.Now.Add(pause)
		return err
	case "start":
		return s.start(a)
	case "turn":
		return s.wholeTurn(a)
	default:
		return s.playOnTurn(verb, a)
	}
}

func (s *Stage) playOff(by time.Duration, line string) error {
	s.Now = s.Now.Add(by)
	defer func() { s.Now = s.Now.Add(-by) }()
	return s.Play(line)
}

// commandOf returns the command of a line that is just one, or nil.
func (s *Stage) commandOf(verb string, a arguments) aggregates.Command {
	switch verb {
	case "create":
		created := events.GoalCreated{Objective: "objective", Settings: a.settings(s.Settings)}
		if created.Settings.Isolated {
			created.Head = s.tree
		}
		return aggregates.CreateGoal{GoalCreated: created, Plan: a.has("plan")}
	case "set":
		return aggregates.ConfigureGoal{Objective: s.Goal.Objective, Settings: a.settings(s.Goal.Settings)}
	case "todo":
		return aggregates.AddTodo{TodoSpec: a.todo()}
	case "edit":
		return aggregates.EditTodo{TodoSpec: a.todo()}
	case "declare":
		return aggregates.DeclareTodos(specs(a))
	case "drop":
		return aggregates.CancelTodo{TodoID: a.first()}
	case "reopen":
		return aggregates.ReopenTodo{TodoID: a.first()}
	case "decide":
		return aggregates.AddDecision{DecisionID: a.first(), Choice: events.Choice{Text: a.first()}}
	case "replan":
		return aggregates.Replan{Constraint: "be small", Supersede: a.list("supersede"), Todos: a.list("todos")}
	case "answer":
		return aggregates.AnswerGate{GateAnswered: events.GateAnswered{
			GateID: s.Goal.FullID("gate", a.first()), Text: a.get("text"), AcceptChanges: a.has("accept-changes"),
		}}
	case "pause":
		return aggregates.PauseGoal{}
	case "resume":
		return aggregates.ResumeGoal{}
	case "give-up":
		return aggregates.CancelGoal{}
	case "hand-over":
		return aggregates.StartGoal{}
	case "check":
		return aggregates.StartCheck{Purpose: events.CheckTodo, TodoID: a.first()}
	case "sync":
		incoming := events.Span{From: s.Goal.Origin, To: events.Tree{ID: "theirs"}}
		sync := &events.Sync{Commit: "c0ffee", Incoming: incoming}
		return aggregates.StartCheck{Purpose: events.CheckSync, Sync: sync}
	case "settle":
		return aggregates.Land{}
	default:
		return nil
	}
}
