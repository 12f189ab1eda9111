package tasklist

import (
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/events"
)

func TestEditsOfAListDoWhatAPersonExpects(t *testing.T) {
	t.Parallel()
	// Between the two readings, the first todo is completed.
	for name, c := range map[string]struct{ before, after, want string }{
		"unchanged":        {"- [ ] A\n- [ ] B", "- [ ] A\n- [ ] B", "done A|open B"},
		"added above":      {"1. [ ] A\n2. [ ] B", "1. [ ] N\n2. [ ] A\n3. [ ] B", "open N|done A|open B"},
		"reordered":        {"- [ ] A\n- [ ] B\n- [ ] C", "- [ ] C\n- [ ] B\n- [ ] A", "open C|open B|done A"},
		"ticked":           {"- [ ] A\n- [ ] B\n- [ ] C", "- [x] A\n- [x] B\n- [ ] C", "done A|cancelled B|open C"},
		"removed":          {"- [ ] A\n- [ ] B\n- [ ] C", "- [ ] C", "done A|cancelled B|open C"},
		"retitled":         {"- [ ] A\n- [ ] B", "- [ ] A\n- [ ] Bee", "done A|cancelled B|open Bee"},
		"retitled with id": {"- [ ] T1 A\n- [ ] T2 B", "- [ ] T1 A\n- [ ] T2 Bee", "done T1 A|open T2 Bee"},
		"more is asked":    {"- [ ] A\n- [ ] B", "- [ ] A\n  Also in CSV.\n- [ ] B", "open A|open B"},
		"laid out anew":    {"- [ ] A b\n  - [ ] c\n- [ ] B", "## Now\n* [ ] **A b.** (P2)\n    * [x] c\n* [ ] B", "done A b|open B"},
		"renumbered":       {"- [ ] T1 A\n- [ ] T2 B", "- [ ] T1 N\n- [ ] T2 A\n- [ ] T3 B", "open T1 N|done T1 A|open T3 B"},
		"a twin above":     {"## X\n- [ ] Test\n- [ ] B", "## W\n- [ ] Test\n## X\n- [ ] Test\n- [ ] B", "open Test|done Test|open B"},
		"a ticked twin":    {"- [x] Test\n- [ ] Test\n- [ ] B", "- [x] Test\n- [ ] Test\n- [ ] B", "done Test|open B"},
		"a twin below":     {"- [ ] Test\n- [ ] B", "- [x] Test\n- [ ] B\n- [ ] Test", "done Test|open B|open Test"},
		"a twin unticked":  {"- [x] Test\n- [ ] Test", "- [ ] Test\n- [ ] Test", "done Test|open Test"},
		"a twin taken out": {"- [x] Test\n- [ ] Test", "- [ ] Test", "done Test"},
		"only numbers":     {"- [ ] Task 1\n- [ ] Task 2", "- [ ] Task 2", "done Task 1|open Task 2"},
		"a plan turned":    {"## Task 1: A\n## Task 2: B\n## Task 3: C", "## Task 1: C\n## Task 2: A\n## Task 3: B", "open Task 1: C|done Task 1: A|open Task 3: B"},
		"notes were added": {`[{"title":"A"},{"title":"B"}]`, `[{"title":"A","notes":"went well"},{"title":"B"}]`, "done A|open B"},
	} {
		d := newGoal(t)
		take(t, d, c.before)
		d.Goal.Todos[0].Status = state.TodoDone
		take(t, d, c.after)
		if got := todos(d); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
		count := len(d.Events)
		take(t, d, c.after)
		if len(d.Events) != count {
			t.Errorf("%s: reading it again made %+v", name, d.Events[count:])
		}
	}
}

func TestOnlyEditsOfAListCount(t *testing.T) {
	t.Parallel()
	d := newGoal(t)
	take(t, d, "- [ ] A\n- [ ] B\n- [ ] C\n- [ ] D")
	d.Goal.Todos[0].Status = state.TodoDone
	checked := events.TodoSpec{TodoID: "todo-3", Text: "C", Accept: "make c", Priority: "P0"}
	if err := d.Decide(aggregates.CancelTodo{TodoID: "todo-2"}, aggregates.EditTodo{TodoSpec: checked}); err != nil {
		t.Fatal(err)
	}
	take(t, d, "- [ ] B\n- [ ] C\n  More.\n- [x] D")
	take(t, d, "- [ ] A\n- [ ] B\n- [ ] C\n  More.\n- [ ] D")
	c := d.Goal.Todo("todo-3")
	if got := todos(d); got != "done A|cancelled B|open C|open D" || c.Text != "C\nMore." || c.Accept != "make c" || c.Priority != "P0" {
		t.Errorf("%s, %+v", got, c)
	}
}

func TestAGoalFileLeavesAListsTodosAlone(t *testing.T) {
	t.Parallel()
	d := newGoal(t)
	take(t, d, "- [ ] A")
	if err := d.Decide(aggregates.DeclareTodos{}); err != nil || todos(d) != "open A" {
		t.Errorf("%s (%v)", todos(d), err)
	}
}

func newGoal(t *testing.T) *aggregates.Draft {
	t.Helper()
	d := aggregates.Begin(&state.Goal{ID: "g"}, aggregates.Occasion{Now: 1, NewID: func() string { return "e" }})
	created := events.GoalCreated{Objective: "x", Settings: aggregates.DefaultSettings()}
	if err := d.Decide(aggregates.CreateGoal{GoalCreated: created}); err != nil {
		t.Fatal(err)
	}
	return d
}

func take(t *testing.T, d *aggregates.Draft, text string) {
	t.Helper()
	command, _ := read(t, text).Command(events.Source{File: "f"}, false)
	if err := d.Decide(command); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
}

func todos(d *aggregates.Draft) string {
	var lines []string
	for _, todo := range d.Goal.Todos {
		title, _, _ := strings.Cut(todo.Text, "\n")
		lines = append(lines, string(todo.Status)+" "+title)
	}
	return strings.Join(lines, "|")
}
