package aggregates

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"loopx/events"
)

// Command is something that a person or a role asks of a goal.
type Command interface {
	decide(d *Decision) error
}

// Occasion is what a decision needs from the world outside.
type Occasion struct {
	Now   events.Time
	Actor string
	// CommandID is the cause of the events that no earlier event caused.
	CommandID string
	NewID     func() string
}

// Decision gathers the events of one or more commands, to be appended all or none.
type Decision struct {
	Occasion
	// Goal is the state with Events applied.
	Goal   *Goal
	Events []events.Event

	cause string
	// broken is the first rule that an emitted event broke.
	broken error
}

// ErrNoGoal marks a command on a goal that was never created.
var ErrNoGoal = errors.New("no such goal")

// NoGoal returns the error for a goal that does not exist.
func NoGoal(id string) error {
	return fmt.Errorf("%w: %s (`loopx goal list` shows the goals, `loopx goal create` makes one)", ErrNoGoal, id)
}

// Begin starts a decision. It leaves goal as it is.
func Begin(goal *Goal, occasion Occasion) *Decision {
	// Clocks differ between machines, but a goal's time never runs backwards.
	occasion.Now = max(occasion.Now, goal.Updated)
	return &Decision{Occasion: occasion, Goal: goal.Clone()}
}

// Decide adds the events of each command in order. After an error the decision must be dropped.
func (d *Decision) Decide(commands ...Command) error {
	for _, command := range commands {
		if err := d.decideOne(command); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decision) decideOne(command Command) error {
	if _, creates := command.(CreateGoal); !creates && !d.Goal.Exists() {
		return NoGoal(d.Goal.ID)
	}
	d.cause = d.CommandID
	if err := command.decide(d); err != nil {
		return err
	}
	d.completeIfFinished()
	return d.broken
}

// emit records an event and applies it, so the rest of the decision sees its effect.
func (d *Decision) emit(turnID string, data events.Data) {
	if d.broken != nil {
		return
	}
	g := d.Goal
	e := events.Event{Data: data, Header: events.Header{
		ID: d.NewID(), GoalID: g.ID, Version: g.Version + 1, Type: events.TypeOf(data), Time: d.Now,
		Actor: d.Actor, TurnID: turnID, CausationID: d.cause, SchemaVersion: events.Schema,
		Queue: g.queueOf(turnID, data),
	}}
	d.broken = g.Apply(e)
	d.Events = append(d.Events, e)
}

// queueOf keeps all events of a turn on one queue, even if the goal changes its host meanwhile.
func (g *Goal) queueOf(turnID string, data events.Data) string {
	if turn := g.Turn(turnID); turn != nil {
		return turn.Queue
	}
	switch data := data.(type) {
	case *events.GoalCreated:
		// This is how a directory finds its goals, isolated ones too.
		return data.Settings.Runner.Place
	case *events.GoalConfigured:
		return queueFor(data.Settings, data.Settings.Runner)
	case *events.TurnStarted:
		return g.Queue(g.runnerFor(data.Opening))
	default:
		return g.Queue(g.Settings.Runner)
	}
}

func (d *Decision) completeIfFinished() {
	g := d.Goal
	if !g.Finished() && g.Settings.DoneWhen == "" && len(g.Turns) == 0 && g.workFinished() {
		d.emit("", &events.GoalCompleted{})
	}
}

// takeNewWork reopens a finished goal, and refuses a cancelled one.
func (d *Decision) takeNewWork() error {
	if d.Goal.Done {
		d.emit("", &events.GoalReopened{})
	}
	return d.Goal.checkNotCancelled()
}

func (g *Goal) checkNotCancelled() error {
	if g.Cancelled {
		return fmt.Errorf("goal %s was cancelled: make a new one with `loopx goal create`", g.ID)
	}
	return nil
}

// maxText bounds each text that a person gives.
const maxText = 64 << 10

// cleanText trims a person's text, and refuses what no brief could carry.
func cleanText(what, text string) (string, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return "", fmt.Errorf("%s is empty: give some text", what)
	case len(text) > maxText:
		return "", fmt.Errorf("%s is over %d KiB: put it in a file and name that with --required-read", what, maxText>>10)
	case !utf8.ValidString(text):
		return "", fmt.Errorf("%s is not valid UTF-8: convert it first", what)
	default:
		return text, nil
	}
}
