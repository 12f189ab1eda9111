package aggregates_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"loopx/aggregates"
	"loopx/events"
)

func TestMain(m *testing.M) {
	// The defaults make runs repeatable; -rapid.seed and -rapid.checks explore further.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// randomLine fills a template, in which {a|b} stands for a or b.
func randomLine(t *rapid.T, templates ...string) string {
	line := rapid.SampledFrom(templates).Draw(t, "line")
	for strings.Contains(line, "{") {
		before, rest, _ := strings.Cut(line, "{")
		choices, after, _ := strings.Cut(rest, "}")
		line = before + rapid.SampledFrom(strings.Split(choices, "|")).Draw(t, "choice") + after
	}
	return line
}

const (
	anyTodo   = "{a|b|c|d|p|q}"
	anyTurn   = "{||on=1|on=2|on=3|on=4|on=5|on=6}"
	anyReport = "{progress|progress|progress|repair_required|replan_required|wait|user_action_required|iteration_failed|" +
		"rate_limited|host_crashed|lease_lost|auth_failed|time_limit|interrupted} {changed|changed||violation} {complete|} " +
		"tokens={0|40} {decides=x|||} todos={|p|p,q<p|q<a} supersede={|||a|b|decision-1}"
	anyVerdict = "verdict={passed|passed|passed|failed|inconclusive|unavailable} accept={passed|failed}"
)

var anyLine = []string{
	"turn " + anyReport + " " + anyVerdict, "turn " + anyReport, "turn progress changed complete todos={p|q}",
	"start {||key=k}", "start", "claim " + anyTurn, "report " + anyReport + " " + anyTurn + " {|||attempt=1}",
	"take " + anyTurn, "judge " + anyVerdict + " " + anyTurn, "settle", "cancel " + anyTurn,
	"todo " + anyTodo + " after={||a|b} accept={||t} priority={P0|P2}", "edit " + anyTodo + " after={|a|c|q} text={x|y}",
	"{drop|reopen|check} " + anyTodo, "declare {a|a b<a|b c<b}", "replan supersede={|a|b|p} todos={|x|x,y}",
	"answer {1|2|3|4} {|accept-changes}", "{pause|resume|resume|decide d1}", "sleep {1s|1m|1h}",
	"set slots={1|2|5} {|done-when=all}",
}

// TestRandomCommands throws commands at a goal in any order, stale and senseless ones included.
func TestRandomCommands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStage()
		play := func(line string) {
			before := s.goal
			was := asJSON(t, before)
			if err := s.play(line); errors.Is(err, aggregates.ErrRule) {
				t.Fatalf("%s decided on an event that breaks a rule: %v", line, err)
			}
			if asJSON(t, before) != was {
				t.Fatalf("%s changed a state that had been handed out", line)
			}
		}
		play(randomLine(t, "create {|on-stuck=shelve|isolated parallel=3} slots={2|5} window=1 max-turns={8|200} max-tokens={100|9999} {||plan}"))
		play("todo a")
		for range rapid.IntRange(1, 80).Draw(t, "length") {
			if line := randomLine(t, anyLine...); s.goal.Settings.Isolated && line == "decide d1" {
				play("sync")
			} else {
				play(line)
			}
		}
		checkLog(t, s.log)
		checkRebuilt(t, s)
		checkCanFinish(t, s)
	})
}

func asJSON(t *rapid.T, g *aggregates.Goal) string {
	text, err := json.Marshal(g)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "[]", "null")
}

// checkLog checks the promises about spending from the events alone.
func checkLog(t *rapid.T, log []events.Event) {
	var (
		budget events.Budget
		debits []events.Time
	)
	passed, open := map[string]bool{}, map[string]bool{}
	for _, e := range log {
		switch data := e.Data.(type) {
		case *events.GoalCreated:
			budget = data.Settings.Budget
		case *events.GoalConfigured:
			budget = data.Settings.Budget
		case *events.TurnStarted:
			open[e.TurnID] = true
			recent := slices.DeleteFunc(slices.Clone(debits), func(at events.Time) bool { return e.Time.Sub(at) >= time.Hour })
			if len(recent)+len(open) > budget.AllowedSlots {
				t.Fatalf("%s started with %d slots spent and %d reserved, of %d", e.TurnID, len(recent), len(open)-1, budget.AllowedSlots)
			}
		case *events.Validated:
			passed[e.TurnID] = data.Status == events.Passed
		case *events.Checked:
			passed[e.TurnID] = data.Status == events.Passed
		case *events.TodoCompleted:
			if !passed[e.TurnID] {
				t.Fatalf("todo %s completed without a pass", data.TodoID)
			}
		case *events.QuotaDebited:
			if !passed[e.TurnID] || !open[e.TurnID] {
				t.Fatalf("%s was debited twice, or without a pass", e.TurnID)
			}
			passed[e.TurnID], debits = false, append(debits, e.Time)
		case *events.TurnEnded:
			delete(open, e.TurnID)
		}
	}
}

// checkRebuilt folds the stored form of the log, through a snapshot at a random point.
func checkRebuilt(t *rapid.T, s *stage) {
	rebuilt, snapshotAt := &aggregates.Goal{ID: "g"}, rapid.IntRange(0, len(s.log)).Draw(t, "snapshot")
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for i, e := range s.log {
		if i == snapshotAt {
			snapshot, err := events.Marshal(rebuilt)
			must(err)
			rebuilt = &aggregates.Goal{}
			must(events.Unmarshal(snapshot, rebuilt))
			rebuilt.Reindex()
		}
		stored, err := events.Encode(&e)
		must(err)
		e, err = events.Decode(stored)
		must(err)
		must(rebuilt.Apply(e))
	}
	if got, want := asJSON(t, rebuilt), asJSON(t, s.goal); got != want {
		t.Fatalf("rebuilt:\n%s\nlive:\n%s", got, want)
	}
}

// checkCanFinish shows that no state is a trap: with budget, answers and a good host, the goal gets done.
func checkCanFinish(t *rapid.T, s *stage) {
	must := func(line string) {
		if err := s.play(line); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	for _, line := range []string{"resume", "set slots=999 max-turns=999 max-tokens=999999999", "todo last"} {
		must(line)
	}
	for range 200 {
		good := "progress changed complete todos=n" + s.id()
		switch next := s.goal.Assess(s.now); {
		case next.State == events.Done:
			return
		case len(s.goal.Turns) > 0:
			turn := &s.goal.Turns[0]
			if judging := s.goal.Judging(); judging != nil {
				turn = judging
			}
			if err := s.finish(turn.ID, strings.Fields(good)); err != nil {
				t.Fatalf("%s cannot be finished: %v", turn.ID, err)
			}
		case s.goal.ViolationGate() != nil:
			must("answer " + s.goal.ViolationGate().GateID + " accept-changes")
		case next.State == events.OperatorGate:
			must("answer " + s.goal.Gates[0].GateID)
		case next.Until != 0:
			s.now = next.Until
		default:
			must("turn " + good)
		}
	}
	t.Fatalf("the goal is stuck: %+v", s.goal.Assess(s.now))
}
