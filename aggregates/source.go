package aggregates

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"loopx/aggregates/state"
	"loopx/events"
)

const (
	// MaxListedTasks bounds a list's open tasks, which go into the log in one append.
	MaxListedTasks = 900
	// maxRemembered bounds the tasks of a Reading, which is one event.
	maxRemembered   = 3000
	maxSourceEvents = 990
)

// Task is one task of a list. It has no check, since a list gives no commands.
type Task struct {
	events.TaskKey
	Text     string
	Priority events.Priority
	// After holds the positions in the list of the tasks that it waits for.
	After []int
	// Closed is set if it is finished, or is not to be done.
	Closed bool
}

// ReadSource brings a goal in line with its task list or issue. Only what changed there since it was last
// read counts.
type ReadSource struct {
	events.Source
	Title string
	Tasks []Task
	// Planned is the digest of a source that is planned, and so has no Tasks.
	Planned string
}

func (c ReadSource) decide(d *Draft) error {
	g := d.Goal
	last := g.Reading
	reading := events.Reading{Title: c.Title, Planned: c.Planned, Keys: last.Keys}
	if last.Title != "" && last.Title != c.Title {
		if err := (ConfigureGoal{Objective: c.Title, Settings: g.Settings}).decide(d); err != nil {
			return err
		}
	}
	// A plan that has not been started will see the new text anyway.
	awaitsPlan := len(g.Causes) > 0 && len(g.Turns)+len(g.Gates) == 0
	if last.Planned != "" && last.Planned != c.Planned && !awaitsPlan {
		if err := d.planAgain(); err != nil {
			return err
		}
	}
	tasks, err := d.takeTasks(c.Tasks)
	if err != nil {
		return err
	}
	reading.Tasks = tasks
	if c.Source != g.Source || !reflect.DeepEqual(reading, last) {
		d.emit("", &events.SourceRead{Source: c.Source, Reading: reading})
	}
	if len(d.Events) > maxSourceEvents {
		const way = "take the edits in by parts, or make a new goal with another --goal-id"
		return refuse(g, CodeLimit, "the list makes %d changes at once, and %d is the most: %s",
			len(d.Events), maxSourceEvents, way)
	}
	return nil
}

// planAgain follows an edit of a planned source. All edits share one constraint, since every brief lists each.
func (d *Draft) planAgain() error {
	const edited = "The task's description was edited after it was first planned: follow it as it now stands."
	for _, constraint := range d.Goal.Constraints {
		if constraint.Text != edited {
			continue
		}
		if err := d.takeNewWork(); err != nil {
			return err
		}
		d.requestPlan("", events.Cause{Kind: events.CauseConstraint, Ref: constraint.ConstraintID, Text: edited})
		return nil
	}
	return Replan{Constraint: edited}.decide(d)
}

// takeTasks adds, edits, reopens and cancels todos, and returns what to remember of the list.
func (d *Draft) takeTasks(tasks []Task) ([]events.ListedTask, error) {
	known, gone := recognize(d.Goal.Reading.Tasks, tasks)
	ids := todoIDs(d.Goal, tasks, known)
	var listed []events.ListedTask
	var specs []events.TodoSpec
	changed := map[string]bool{}
	titles := map[string]bool{}
	for i, task := range tasks {
		titles[task.Title] = titles[task.Title] || ids[i] != ""
	}
	for i, task := range tasks {
		// A closed task without a todo is remembered only so that it is not taken for its twin.
		if !titles[task.Title] {
			continue
		}
		listed = append(listed, events.ListedTask{TodoID: ids[i], TaskKey: task.TaskKey, Closed: task.Closed})
		if !task.Closed {
			specs = append(specs, specOf(i, tasks, ids))
			changed[ids[i]] = asksAnew(d.Goal, known[i], task)
		} else if err := d.withdraw(known[i]); err != nil {
			return nil, err
		}
	}
	specs, err := DependencyOrder(specs)
	if err != nil {
		return nil, err
	}
	for _, spec := range specs {
		if err := d.takeTask(spec, changed[spec.TodoID]); err != nil {
			return nil, &TodoError{spec.TodoID, err}
		}
	}
	for _, task := range gone {
		if err := d.withdraw(task); err != nil {
			return nil, err
		}
		// Finished work stays finished if its task is put back.
		if todo := d.Goal.Todo(task.TodoID); todo != nil && todo.Status == state.TodoDone {
			task.Gone = true
			listed = append(listed, task)
		}
	}
	return forgetClosed(listed), nil
}

// recognize returns what is known of each task, which is nothing for a new one, and the tasks that are gone.
// Position counts only among tasks that are otherwise alike.
func recognize(last []events.ListedTask, tasks []Task) (known, gone []events.ListedTask) {
	known = make([]events.ListedTask, len(tasks))
	matched := make([]bool, len(tasks))
	found := make([]bool, len(last))
	type key = events.TaskKey
	for _, part := range []func(key) key{
		func(k key) key { return k },
		func(k key) key { return key{Words: k.Words, Section: k.Section} },
		func(k key) key { return key{Title: k.Title, Section: k.Section} },
		func(k key) key { return key{Words: k.Words} },
		func(k key) key { return key{Title: k.Title} },
		func(k key) key { return key{Label: k.Label} },
	} {
		alike := map[key][]int{}
		for at, task := range last {
			if !found[at] {
				alike[part(task.TaskKey)] = append(alike[part(task.TaskKey)], at)
			}
		}
		delete(alike, key{})
		for i, task := range tasks {
			same := alike[part(task.TaskKey)]
			if !task.Closed {
				same = withTodoFirst(last, same)
			}
			if !matched[i] && len(same) > 0 {
				known[i] = last[same[0]]
				matched[i] = true
				found[same[0]] = true
				alike[part(task.TaskKey)] = same[1:]
			}
		}
	}
	for at, task := range last {
		if !found[at] {
			gone = append(gone, task)
		}
	}
	return known, gone
}

// withTodoFirst passes over the twins that never had a todo, if another has one: they may have been tidied away.
func withTodoFirst(last []events.ListedTask, twins []int) []int {
	first := slices.IndexFunc(twins, func(at int) bool { return last[at].TodoID != "" })
	return twins[max(0, first):]
}

// todoIDs names each task's todo. A closed task that never had one gets none.
func todoIDs(g *state.Goal, tasks []Task, known []events.ListedTask) []string {
	ids := make([]string, len(tasks))
	chosen := map[string]bool{}
	for i, task := range tasks {
		todo := g.Todo(known[i].TodoID)
		switch {
		case todo != nil && (task.Closed || todo.SupersededBy == "" || known[i].Words == task.Words):
			ids[i] = todo.TodoID
		case task.Closed:
		case events.ValidID(task.Label) && !taken(g, task.Label) && !chosen[task.Label]:
			ids[i] = task.Label
			chosen[ids[i]] = true
		default:
			ids[i] = freeID(g, "todo", len(g.Todos)+len(chosen)+1, chosen)
			chosen[ids[i]] = true
		}
	}
	return ids
}

func specOf(i int, tasks []Task, ids []string) events.TodoSpec {
	spec := events.TodoSpec{TodoID: ids[i], Text: tasks[i].Text, Priority: tasks[i].Priority}
	for _, before := range tasks[i].After {
		if !tasks[before].Closed {
			spec.After = append(spec.After, ids[before])
		}
	}
	return spec
}

// asksAnew reports whether an open task was edited or unticked, so that a closed todo no longer answers it.
func asksAnew(g *state.Goal, known events.ListedTask, task Task) bool {
	todo := g.Todo(known.TodoID)
	return todo != nil && todo.SupersededBy == "" && (known.Closed || known.Words != task.Words)
}

// withdraw cancels the todo of a task that has just been closed or taken out.
func (d *Draft) withdraw(task events.ListedTask) error {
	if task.Closed || task.Gone || !d.Goal.Todo(task.TodoID).Live() {
		return nil
	}
	return CancelTodo{TodoID: task.TodoID, FromFile: true}.decide(d)
}

// takeTask changes only those parts of a todo that changed in the list, so that a person's own edits stay.
func (d *Draft) takeTask(spec events.TodoSpec, anew bool) error {
	g := d.Goal
	spec, err := cleanSpec(spec)
	if err != nil {
		return err
	}
	todo := g.Todo(spec.TodoID)
	if todo == nil {
		return AddTodo{TodoSpec: spec, FromFile: true}.decide(d)
	}
	if anew {
		if err := (ReopenTodo{TodoID: spec.TodoID}).decide(d); err != nil {
			return err
		}
	}
	if !todo.Live() {
		return nil
	}
	// The list has no cycle, but a closed todo still holds the order that it once had.
	if g.Cycle(spec) != nil {
		spec.After = slices.DeleteFunc(spec.After, func(id string) bool {
			return g.Cycle(events.TodoSpec{TodoID: spec.TodoID, After: []string{id}}) != nil
		})
	}
	declared := cmp.Or(todo.Declared, &events.TodoSpec{})
	edited := todo.TodoSpec
	if declared.Text != spec.Text {
		edited.Text = spec.Text
	}
	if declared.Priority != spec.Priority {
		edited.Priority = spec.Priority
	}
	if !slices.Equal(declared.After, spec.After) {
		edited.After = spec.After
	}
	if sameSpec(*declared, spec) {
		return nil
	}
	// The first edit records what the list says, and the second puts the person's own back.
	if err := (EditTodo{TodoSpec: spec, FromFile: true}).decide(d); err != nil {
		return err
	}
	return EditTodo{TodoSpec: edited}.decide(d)
}

// forgetClosed keeps a long-lived list's record within one event. The tasks that are gone stand last, and go first.
func forgetClosed(listed []events.ListedTask) []events.ListedTask {
	for i := len(listed) - 1; i >= 0 && len(listed) > maxRemembered; i-- {
		if listed[i].Closed || listed[i].Gone {
			listed = slices.Delete(listed, i, i+1)
		}
	}
	return listed
}

// ReadGoalFile records the keys that a goal file gave, unless they are as they were.
type ReadGoalFile map[string]string

func (c ReadGoalFile) decide(d *Draft) error {
	reading := d.Goal.Reading
	reading.Keys = nil
	for _, name := range slices.Sorted(maps.Keys(c)) {
		reading.Keys = append(reading.Keys, events.FileKey{Name: name, Value: c[name]})
	}
	if !slices.Equal(reading.Keys, d.Goal.Reading.Keys) {
		d.emit("", &events.SourceRead{Source: d.Goal.Source, Reading: reading})
	}
	return nil
}
