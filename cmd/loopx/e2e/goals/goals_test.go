// Package goals_test drives whole goals through the real program.
package goals_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
	"loopx/projections"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	loopxtest.Scripts(t, "testdata")
}

// unreliable picks its fault from the turn and the attempt, so each run of the test meets the same ones.
const unreliable = `
rm -f broken
case $(( $(echo "$LOOPX_TURN_ID/$LOOPX_ATTEMPT" | cksum | cut -d' ' -f1) % 10 )) in
0) echo "$LOOPX_TURN_ID" > excuse; result validated_progress '"todo_complete":true' ;;
1) touch broken "$LOOPX_TODO_ID.done"; result validated_progress '"todo_complete":true' ;;
2) result host_failure '"host_failure":{"kind":"rate_limited","retry_after_seconds":0.02}' ;;
3) touch broken; kill -9 $$ ;;
*) echo "$LOOPX_TODO_ID" >> "$LOOPX_TODO_ID.done"; result validated_progress ;;
esac`

func TestThirtyTodosFinishThroughLiesFaultsAndKills(t *testing.T) {
	t.Parallel()
	w, random := loopxtest.New(t), rand.New(rand.NewPCG(3, 4))
	file, after := "goal_id: g\nobjective: Many things\nvalidate: test ! -e broken\nretry_delay: 0\ntodos:\n", map[string]string{}
	for i := range 30 {
		id := fmt.Sprint("t", i)
		file += fmt.Sprintf("- {id: %s, text: Do it, priority: P%d, accept: test -s %[1]s.done", id, random.IntN(5))
		if i > 2 {
			after[id] = fmt.Sprint("t", random.IntN(i))
			file += ", after: " + after[id]
		}
		file += "}\n"
	}
	w.Write("goal.yaml", file)
	w.Must("goal", "apply", "-f", "goal.yaml")
	w.Must(append([]string{"goal", "set"}, w.Host(unreliable)...)...)

	for kill, moment := range []events.Type{"TurnStarted", "TurnClaimed", "ResultParsed", "Validated", "TurnClaimed", "TodoCompleted"} {
		run := w.Start("run")
		w.Await("g", moment, 4*(kill+1))
		run.Stop(syscall.SIGKILL)
	}
	w.Must("run")

	count, done := map[string]int{}, map[string]bool{}
	for _, e := range w.Events("g") {
		count[string(e.Type)]++
		switch data := e.Data.(type) {
		case *events.Validated:
			count[string(data.Status)]++
		case *events.TurnFailed:
			count[string(data.Kind)]++
		case *events.TodoCompleted:
			done[data.TodoID] = w.Read(data.TodoID+".done") != ""
		case *events.TurnStarted:
			if before := after[data.TodoID]; before != "" && !done[before] {
				t.Errorf("%s started before %s was done", data.TodoID, before)
			}
		}
	}
	if count["TodoCompleted"] != 30 || count["QuotaDebited"] != count["passed"] ||
		count["TurnStarted"] != count["TurnEnded"] {
		t.Errorf("the log holds %v", count)
	}
	if count["passed"] <= 30 || min(count["failed"], count["rate_limited"], count["host_crashed"]) == 0 {
		t.Errorf("the host was too reliable to show anything: %v", count)
	}
}

func TestHopelessHostsAreStopped(t *testing.T) {
	for name, want := range map[string]struct {
		host, validator string
		gate            events.GateKind
		turns           int
	}{
		"always waits":    {`result wait`, "true", events.GateStalled, 3},
		"changes nothing": {`result validated_progress`, "true", events.GateStalled, 3},
		"needs no change": {`result validated_completion`, "true", events.GateUnchanged, 1},
		"never passes":    {`echo more >> file; result validated_completion`, "false", events.GateFailing, 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := loopxtest.New(t)
			w.Goal("g", append(w.Host(want.host), "--validate", want.validator)...)
			result := w.Run("run", "--format", "json")
			goal := loopxtest.Decode[projections.Summary](w, result)
			if result.Code != 3 || len(goal.Gates) != 1 || goal.Gates[0].Kind != want.gate || goal.Quota.Turns != want.turns {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestAReplanDuringATurn(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", w.Host(`cat > "$WORLD/request"; echo x > "$LOOPX_TODO_ID"
if [ "$LOOPX_TODO_ID" = todo-1 ]; then cat "$WORLD/go"; fi
result validated_completion`)...)
	goOn, run := w.Pipe("go"), w.Start("run")
	w.Await("g", "TurnClaimed", 1)
	w.Must("replan", "--constraint", "It must be small", "--supersede", "todo-1", "--todo", "The small way")
	goOn.Release()

	result := run.Wait()
	ended, completed := loopxtest.Payloads[*events.TurnEnded](w, "g"), loopxtest.Payloads[*events.TodoCompleted](w, "g")
	if result.Code != 0 || ended[0].Outcome != events.Stale || len(completed) != 1 || completed[0].TodoID != "todo-2" ||
		w.Head("g").Ledger.Slots != 1 {
		t.Errorf("%+v", result)
	}
	if !strings.Contains(w.Read(w.Dir+"/request"), "It must be small") {
		t.Error("the next turn was not told the constraint")
	}
}

// replanner decides something in each work turn, and in each planning turn supersedes the last decision.
const replanner = `
n=$(ls | grep -c '^choice')
if [ -n "$LOOPX_TODO_ID" ]; then
	touch choice$n
	result validated_completion '"decisions":[{"text":"Choice '$n'","alternatives":["Other '$n'"],"evidence":["Measured '$n'"]}]'
else
	result validated_progress '"plan":{"supersede":["decision-'$n'"],"todos":[{"text":"Choose again"}]}'
fi`

func TestThreeReplansKeepTheirEvidence(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", w.Host(replanner)...)
	w.Must("run")
	for n := range 3 {
		w.Must("replan", "--constraint", fmt.Sprint("Constraint ", n))
		w.Must("run")
	}

	evidence, text, markdown := loopxtest.JSON[projections.Evidence](
		w,
		"evidence",
	), w.Must(
		"evidence",
	), w.Must(
		"evidence",
		"--markdown",
	)
	if len(evidence.Decisions) != 4 || len(evidence.Plans) != 3 || evidence.Decisions[3].Status != projections.Active ||
		evidence.TodosDone != 4 {
		t.Fatalf("%s", text)
	}
	for n, plan := range evidence.Plans {
		decision, constraint, successor, measured := evidence.Decisions[n], evidence.Constraints[n], evidence.Todos[n+1], fmt.Sprint(
			"Measured ",
			n,
		)
		for link, holds := range map[string]bool{
			"the evidence is kept":   slices.Equal(decision.Evidence, []string{measured}) && strings.Contains(text, measured) && strings.Contains(markdown, measured),
			"decision and plan":      decision.SupersededBy == plan.PlanID && slices.Equal(plan.SupersededDecisions, []string{decision.DecisionID}),
			"constraint and plan":    plan.Causes[0].Ref == constraint.ConstraintID && slices.Equal(constraint.Plans, []string{plan.PlanID}),
			"plan and successor":     successor.PlanID == plan.PlanID && slices.Equal(plan.Successors, []string{successor.TodoID}),
			"decision and successor": slices.Contains(decision.Successors, successor.TodoID) && slices.Contains(successor.Replaces, decision.DecisionID),
		} {
			if !holds {
				t.Errorf("replan %d: %s does not hold in\n%s", n+1, link, text)
			}
		}
	}
}

func TestAnInterruptedRunSaysSoAndCarriesOn(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	task := append(
		[]string{"run", "A task", "--validate", "true", "--notify", `echo "$LOOPX_REASON" > "$WORLD/told"`},
		w.Host(
			`echo x >> work; if mkdir "$WORLD/once"; then echo > "$WORLD/alive"; sleep 600; fi; result validated_completion`,
		)...)
	alive, run := w.Pipe("alive"), w.Start(task...)
	alive.AwaitLine()
	if result := run.Stop(
		syscall.SIGINT,
	); result.Code != 3 || !strings.Contains(result.Stdout, "next: loopx run") ||
		!strings.Contains(w.Read(w.Dir+"/told"), "interrupted") {
		t.Errorf("%+v", result)
	}
	w.Must(task...)
	if goals := loopxtest.JSON[struct{ Goals []projections.Summary }](
		w,
		"goal",
		"list",
	).Goals; len(goals) != 1 ||
		goals[0].State != events.Done {
		t.Errorf("the same task did not resume its goal: %+v", goals)
	}
}
