package released

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

// facts is what must stay true of a goal in every later build. It leaves out wording, advice and
// whatever depends on today's date, such as the slots spent in the window.
type facts struct {
	// Standing is "done", "cancelled", "paused" or "unfinished".
	Standing    string
	Todos       []todo
	OpenGates   []gate
	Turns       []turn
	TurnCount   int
	Debits      int
	Tokens      int
	Decisions   []decision
	Constraints []constraint
}

type todo struct {
	ID           string `json:"todo_id"`
	Text         string `json:"text"`
	Status       string `json:"status"`
	SupersededBy string `json:"superseded_by"`
}

type gate struct {
	ID     string `json:"gate_id"`
	Kind   string `json:"kind"`
	TodoID string `json:"todo_id"`
}

// turn is a turn or a check. An open one has no outcome.
type turn struct {
	ID      string `json:"turn_id"`
	TodoID  string `json:"todo_id"`
	Outcome string `json:"outcome"`
	Debited bool   `json:"debited"`
}

type decision struct {
	ID     string `json:"decision_id"`
	Text   string `json:"text"`
	Status string `json:"status"`
}

type constraint struct {
	ID   string `json:"constraint_id"`
	Text string `json:"text"`
}

// answers is what the commands print of one goal, in the shapes of the release. expected/ keeps those
// for good, so if the commands' JSON changes, convert it in ask and leave these types alone.
type answers struct {
	Status   status   `json:"status"`
	TodoList todoList `json:"todo_list"`
	TurnList turnList `json:"turn_list"`
	GateList gateList `json:"gate_list"`
	Verify   report   `json:"verify"`
}

type status struct {
	State string `json:"state"`
	Quota struct {
		Turns  int `json:"turns"`
		Tokens int `json:"tokens"`
	} `json:"quota"`
	Decisions   []decision   `json:"decisions"`
	Constraints []constraint `json:"constraints"`
}

type todoList struct {
	Todos []todo `json:"todos"`
}

type turnList struct {
	Turns []turn `json:"turns"`
}

type gateList struct {
	Gates []gate `json:"gates"`
}

// report is the result of `audit verify`. A void event is one of its faults.
type report struct {
	Events   int               `json:"version"`
	LastHash string            `json:"head"`
	Debits   int               `json:"debits"`
	Faults   []json.RawMessage `json:"faults"`
}

type goalDiff struct {
	OK   bool   `json:"ok"`
	Text string `json:"diff"`
}

func (a answers) facts() facts {
	standing := a.Status.State
	if standing != "done" && standing != "cancelled" && standing != "paused" {
		standing = "unfinished"
	}
	return facts{
		Standing:    standing,
		Todos:       a.TodoList.Todos,
		OpenGates:   a.GateList.Gates,
		Turns:       a.TurnList.Turns,
		TurnCount:   a.Status.Quota.Turns,
		Debits:      a.Verify.Debits,
		Tokens:      a.Status.Quota.Tokens,
		Decisions:   a.Status.Decisions,
		Constraints: a.Status.Constraints,
	}
}

// recordedGoal is one file of expected/.
type recordedGoal struct {
	answers
	ID   string   `json:"-"`
	Diff goalDiff `json:"diff"`
	Pull struct {
		OK bool `json:"ok"`
	} `json:"pull"`
	PulledTree string `json:"pulled_tree"`
}

func recordedGoals(t *testing.T) []recordedGoal {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(data, "expected", "*.json"))
	check(t, err)
	if len(paths) == 0 {
		t.Fatal("no goal is recorded in " + data)
	}
	var goals []recordedGoal
	for _, path := range paths {
		goal := recordedGoal{ID: strings.TrimSuffix(filepath.Base(path), ".json")}
		check(t, json.Unmarshal(read(t, path), &goal))
		goals = append(goals, goal)
	}
	return goals
}

// ask returns what today's build says of a goal, whose log must be sound and hold all that was recorded.
func ask(w *loopxtest.World, goal recordedGoal) answers {
	w.T.Helper()
	return answers{
		Status:   mustJSON[status](w, "status", "--goal-id", goal.ID),
		TodoList: mustJSON[todoList](w, "todo", "list", "--goal-id", goal.ID),
		TurnList: mustJSON[turnList](w, "turn", "list", "--goal-id", goal.ID),
		GateList: mustJSON[gateList](w, "gate", "list", "--goal-id", goal.ID),
		Verify:   verify(w, "--goal-id", goal.ID, "--head", goal.Verify.LastHash),
	}
}

func verify(w *loopxtest.World, flags ...string) report {
	w.T.Helper()
	found := mustJSON[report](w, append([]string{"audit", "verify"}, flags...)...)
	if len(found.Faults) > 0 {
		w.T.Fatalf("the log has faults: %s", found.Faults)
	}
	return found
}

func mustJSON[T any](w *loopxtest.World, args ...string) T {
	w.T.Helper()
	printed := w.Must(append(args, "--format", "json")...)
	return loopxtest.Decode[T](w, loopxtest.Result{Stdout: printed})
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
