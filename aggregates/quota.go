package aggregates

import (
	"fmt"

	"loopx/events"
)

// Assessment answers "should a turn run now?".
type Assessment struct {
	ShouldRun bool             `json:"should_run"`
	State     events.GoalState `json:"state"`
	Reason    string           `json:"reason"`
	// NextCommand is the command that would help.
	NextCommand string `json:"next_command,omitempty"`
	// Until is when the answer changes by itself.
	Until events.Time `json:"until,omitempty"`
	// Purpose and TodoID describe the turn that would run.
	Purpose events.Purpose `json:"purpose,omitempty"`
	TodoID  string         `json:"-"`
}

// BacksOff reports whether the goal waits for a time at which it will go on by itself.
// A full window also frees itself, but more slots are a person's to give.
func (a Assessment) BacksOff() bool { return a.State == events.Waiting && a.Until != 0 }

// Assess is the quota gate.
func (g *Goal) Assess(now events.Time) Assessment {
	if halt := g.halted(); halt != nil {
		return *halt
	}
	next := g.nextTurn(now)
	needsBudget := !next.Purpose.IsCheck() && (next.ShouldRun || next.Until != 0)
	if needsBudget {
		if shortage := g.shortage(now); shortage != nil {
			return *shortage
		}
	}
	return next
}

// Command returns a loopx command line that names this goal.
func (g *Goal) Command(words string) string { return "loopx " + words + " --goal-id " + g.ID }

// halted returns the reason why the goal as a whole stands still, or nil.
func (g *Goal) halted() *Assessment {
	switch gate := find(g.Gates, (*Gate).blocksGoal); {
	case g.Cancelled:
		return &Assessment{State: events.Cancelled, Reason: "the goal was cancelled"}
	case g.Done && g.Settings.Isolated:
		return &Assessment{State: events.Done, Reason: "the goal is done", NextCommand: g.Command("goal pull")}
	case g.Done:
		return &Assessment{State: events.Done, Reason: "the goal is done", NextCommand: g.Command("goal diff")}
	case g.Paused:
		return &Assessment{State: events.Paused, Reason: "the goal is paused", NextCommand: g.Command("goal resume")}
	case gate != nil:
		return new(gate.assessment())
	default:
		return nil
	}
}

// shortage returns the reason why the budget or the provider allows no turn now, or nil.
func (g *Goal) shortage(now events.Time) *Assessment {
	switch quota := g.Quota(now); {
	case quota.Turns >= quota.MaxTurns:
		return &Assessment{
			State:       events.Exhausted,
			Reason:      fmt.Sprintf("the goal has used all %d of its turns", quota.MaxTurns),
			NextCommand: g.Command(fmt.Sprintf("goal set --max-turns %d", 2*quota.Turns)),
		}
	case quota.Tokens >= quota.MaxTotalTokens:
		return &Assessment{
			State:       events.Exhausted,
			Reason:      fmt.Sprintf("the goal has used all %d of its tokens", quota.MaxTotalTokens),
			NextCommand: g.Command(fmt.Sprintf("goal set --max-total-tokens %d", 2*quota.Tokens)),
		}
	case quota.SpentSlots+quota.ReservedSlots >= quota.AllowedSlots:
		return &Assessment{
			State:       events.Throttled,
			Reason:      fmt.Sprintf("all %d slots of the last %g h are spent or reserved", quota.AllowedSlots, quota.WindowHours),
			NextCommand: g.Command(fmt.Sprintf("goal set --allowed-slots %d", max(1, 2*(quota.SpentSlots+quota.ReservedSlots)))),
			Until:       g.slotFreeAt(now, quota),
		}
	case quota.tokensLeft() <= 0:
		return &Assessment{State: events.Waiting, Reason: "running turns have reserved the rest of the tokens"}
	case now < g.Outage.Until:
		return new(g.backOff("the provider is unavailable", g.Outage.Until))
	default:
		return nil
	}
}

// nextTurn picks what would run next, budget aside.
func (g *Goal) nextTurn(now events.Time) Assessment {
	switch {
	case g.busy():
		return g.waitForTurn()
	case len(g.Causes) > 0 && now < g.Planning.NotBefore:
		return g.backOff("planning is backing off", g.Planning.NotBefore)
	case len(g.Causes) > 0:
		return eligible(events.Planning, "", "a planning turn is due")
	}

	todo := g.nextTodo(now)
	switch {
	case todo != nil && now < todo.NotBefore:
		return g.backOff(TodoName(todo.TodoID)+" is backing off", todo.NotBefore)
	case todo != nil && todo.Repair:
		return eligible(events.Repair, todo.TodoID, TodoName(todo.TodoID)+" needs a repair turn")
	case todo != nil:
		return eligible(events.Work, todo.TodoID, TodoName(todo.TodoID)+" is ready")
	case len(g.Turns) > 0:
		return g.waitForTurn()
	case len(g.Gates) > 0:
		return g.Gates[0].assessment()
	case g.workFinished():
		return eligible(events.CheckDoneWhen, "", "every todo is closed, and the --done-when check is due")
	default:
		return Assessment{State: events.Waiting, Reason: "the goal has no open todo", NextCommand: g.Command("todo add") + " --text TEXT"}
	}
}

// busy reports whether the open turns leave no room for another. Nothing starts beside a
// planning turn, whose plan may supersede it.
func (g *Goal) busy() bool {
	return len(g.Turns) >= g.Settings.Parallel ||
		find(g.Turns, func(turn *Turn) bool { return turn.Purpose == events.Planning }) != nil
}

// nextTodo returns the ready todo that can run soonest, then by priority and position, or nil.
func (g *Goal) nextTodo(now events.Time) *Todo {
	if holder := g.Holder(); holder != nil && g.ToShelve() == nil && len(g.WaitsFor(holder)) == 0 {
		if g.ready(holder) {
			return holder
		}
		return nil
	}
	var best *Todo
	for i := range g.Todos {
		if todo := &g.Todos[i]; (best == nil || runsBefore(todo, best, now)) && g.ready(todo) {
			best = todo
		}
	}
	return best
}

func runsBefore(a, b *Todo, now events.Time) bool {
	if startA, startB := max(a.NotBefore, now), max(b.NotBefore, now); startA != startB {
		return startA < startB
	}
	return a.Priority < b.Priority
}

func eligible(purpose events.Purpose, todoID, reason string) Assessment {
	return Assessment{ShouldRun: true, State: events.Eligible, Reason: reason, Purpose: purpose, TodoID: todoID}
}

func (g *Goal) backOff(what string, until events.Time) Assessment {
	return Assessment{State: events.Waiting, Reason: what + " until " + until.String(), NextCommand: g.Command("run"), Until: until}
}

func (g *Goal) waitForTurn() Assessment {
	return Assessment{State: events.Waiting, Reason: g.Turns[0].ID + " is under way", NextCommand: g.Command("events --follow")}
}

// NextChange returns when time alone next changes the assessment or the quota, or 0 if it never does.
func (g *Goal) NextChange(now events.Time) (next events.Time) {
	consider := func(at events.Time) {
		if at > now && (next == 0 || at < next) {
			next = at
		}
	}
	consider(g.Outage.Until)
	consider(g.Planning.NotBefore)
	for i := range g.Todos {
		consider(g.Todos[i].NotBefore)
	}
	if debits := g.inWindow(now); len(debits) > 0 {
		consider(debits[0].Time.Add(g.window()))
	}
	return next
}

// Occupies returns why no other goal may work in g's directory, or nil.
func (g *Goal) Occupies() *Assessment {
	wait := func(reason, command string) *Assessment {
		return &Assessment{State: events.Waiting, Reason: reason, NextCommand: command}
	}
	switch gate, holder := g.ViolationGate(), g.Holder(); {
	case gate != nil:
		return new(gate.assessment())
	case len(g.Turns) > 0:
		return wait(g.Turns[0].ID+" has not ended in this directory", g.Command("run")+"  # or: "+g.Command("turn cancel"))
	case holder != nil && g.ToShelve() == nil:
		reason := fmt.Sprintf("todo %s of goal %s has unvalidated edits in this directory", holder.TodoID, g.ID)
		command := g.Command("run")
		if next := g.Assess(g.Updated); !next.ShouldRun {
			command = next.NextCommand
		}
		if turns := holder.Edits.Turns; len(turns) > 0 {
			command += "  # or: loopx turn undo " + turns[len(turns)-1]
		}
		return wait(reason, command)
	default:
		return nil
	}
}

// Interrupted is the assessment of a goal with a turn whose process died. That turn has its slot.
func (t *Turn) Interrupted(g *Goal) Assessment {
	next := eligible(t.Purpose, t.TodoID, t.ID+" was interrupted, and the next run carries it on")
	next.NextCommand = g.Command("run")
	return next
}
