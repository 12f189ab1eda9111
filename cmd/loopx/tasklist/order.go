package tasklist

import (
	"cmp"
	"slices"
	"strings"

	"loopx/aggregates"
	"loopx/events"
)

// order gives the tasks of a Markdown text their dependencies. Unless a plan says what depends on what,
// each of its tasks builds on the one before.
func (l *List) order() {
	names := make([][]string, len(l.Tasks))
	stated := false
	for i, task := range l.Tasks {
		for _, match := range dependsOn().FindAllStringSubmatch(task.start(), -1) {
			stated = true
			if l.Kind == Headed || !partLabel().MatchString(match[1]) {
				names[i] = append(names[i], references().FindAllString(match[1], -1)...)
			}
		}
	}
	if stated || l.Kind != Headed {
		l.link(names)
		return
	}
	var before []int
	for i := range l.Tasks {
		if !l.Tasks[i].Closed {
			l.Tasks[i].After = before
			before = []int{i}
		}
	}
}

// inheritPriorities gives tasks those of their sections, if every section has one. Where only some have,
// the others are often what must come first.
func (l *List) inheritPriorities() {
	inherited := make([]events.Priority, len(l.Tasks))
	for i, task := range l.Tasks {
		if task.Closed {
			continue
		}
		inherited[i] = cmp.Or(task.Priority, priorityIn(strings.Join(task.Section, " - ")))
		if inherited[i] == "" && len(task.Section) > 0 {
			return
		}
	}
	for i := range l.Tasks {
		l.Tasks[i].Priority = inherited[i]
	}
}

// link resolves the names that each task gives of those that it waits for.
func (l *List) link(names [][]string) {
	tasks := l.Tasks
	var unknown []string
	positions := map[string][]int{}
	for i, task := range tasks {
		number := strings.ToUpper(task.Number)
		positions[number] = append(positions[number], i)
	}
	// A number also stands for those below it, unless a task has it.
	below := map[string][]int{}
	for i, task := range tasks {
		if group, _, found := strings.Cut(strings.ToUpper(task.Number), "."); found && !task.Closed {
			below[group] = append(below[group], i)
		}
	}
	for i := range tasks {
		seen := map[string]bool{"": true}
		for _, name := range names[i] {
			number := strings.ToUpper(name)
			if tasks[i].Closed || seen[number] {
				continue
			}
			seen[number] = true
			meant := positions[number]
			if len(meant) == 0 && !strings.HasPrefix(tasks[i].Number, name+".") {
				meant = below[number]
			}
			if len(meant) == 0 || len(positions[number]) > 1 {
				unknown = append(unknown, clip(name, 40, "…"))
			} else if meant[0] != i {
				tasks[i].After = append(tasks[i].After, meant...)
			}
		}
	}
	if len(unknown) > 0 {
		unknown = slices.Compact(slices.Sorted(slices.Values(unknown)))
		l.notef("these dependencies name no single task, and hold nothing up: %s", aggregates.ListSome(unknown))
	}
}
