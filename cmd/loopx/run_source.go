package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/cmd/loopx/tasklist"
	"loopx/events"
	"loopx/workers"
)

// errNoOpenTask ends a run whose list leaves nothing to do.
var errNoOpenTask = errors.New("no task is open")

// origin is a task list or an issue, as it was just read.
type origin struct {
	*tasklist.List
	// name is what the person called it.
	name string
	// file is an absolute path or events.Stdin, and issue an address. One is set.
	file, issue string
}

// sourceIn returns how a goal in this project records the origin.
func (o origin) sourceIn(project string) events.Source {
	source := events.Source{File: o.file, Issue: o.issue}
	relative, err := filepath.Rel(project, o.file)
	if err == nil && filepath.IsLocal(relative) && relative != events.Stdin {
		source.File = relative
	}
	return source
}

// isSourceOf reports whether a goal was made from the origin. A list on stdin has no name, so it is known by
// its title, and by half of the tasks that the goal has from it.
func (o origin) isSourceOf(g *state.Goal) bool {
	source := o.sourceIn(g.Settings.Runner.Project)
	same := source.File == g.Source.File && source.Issue == g.Source.Issue
	if !same || o.file != events.Stdin {
		return same
	}
	read, _ := o.Command(source, false)
	titles := map[string]bool{}
	for _, task := range read.Tasks {
		titles[task.Title] = true
	}
	missing := slices.DeleteFunc(slices.Clone(g.Reading.Tasks), func(task events.ListedTask) bool {
		return task.Gone || titles[task.Title]
	})
	return read.Title == g.Reading.Title && 2*len(missing) <= len(g.Reading.Tasks)
}

func readTaskFile(name string) (origin, error) {
	o := origin{name: "stdin", file: events.Stdin}
	file := os.Stdin
	if name != events.Stdin {
		opened, err := os.Open(name)
		if err != nil {
			return o, err
		}
		defer opened.Close()
		file = opened
		o.name = name
		o.file, err = lastingPath(opened)
		if err != nil {
			return o, err
		}
	}
	list, err := tasklist.Read(file)
	if err != nil {
		return o, &aggregates.Error{Code: aggregates.CodeInvalid, Text: fmt.Sprintf("cannot read %s: %v", o.name, err)}
	}
	o.List = list
	return o, nil
}

// lastingPath returns where a file really is. A pipe, as from <(...), is like stdin.
func lastingPath(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return events.Stdin, err
	}
	path, err := filepath.Abs(file.Name())
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// checkIsTask refuses a task that is only the name of a file, or an address.
func checkIsTask(task string) error {
	task = strings.TrimSpace(task)
	quoted := events.Command{Argv: []string{task}}.String()
	oneWord := len(strings.Fields(task)) == 1
	info, err := os.Stat(task)
	isFile := err == nil && info.Mode().IsRegular()
	named := slices.Contains([]string{".md", ".markdown", ".json", ".txt"}, strings.ToLower(filepath.Ext(task)))
	switch {
	case oneWord && (strings.HasPrefix(task, "https://") || strings.HasPrefix(task, "http://")):
		return usagef("an address is no task: to work on an issue, use `loopx run --issue %s`", quoted)
	case isFile || oneWord && named || task == events.Stdin:
		return usagef("a file's name is no task: to work through the file, use `loopx run --file %s`", quoted)
	default:
		return nil
	}
}

// goalForOrigin finds or makes the goal of a list or an issue, and takes in what has changed there.
func (c *runCommand) goalForOrigin(cmd *cobra.Command, goalID string, o origin) (*store.Head, error) {
	ctx := cmd.Context()
	var here events.Runner
	if err := c.conn.machine.Locate(&here, flagText(cmd, "project")); err != nil {
		return nil, err
	}
	before, err := c.findOrigin(ctx, goalID, here.Project, o)
	if err != nil {
		return nil, err
	}
	planned := c.plan || o.Kind == tasklist.Prose
	if before != nil {
		planned = before.Reading.Planned != ""
		if !cmd.Flags().Changed("project") {
			here = before.Settings.Runner
		}
	}
	if c.plan && !planned {
		return nil, usagef("goal %s has the tasks of %s unplanned: leave --plan out, or give a new --goal-id",
			before.ID, o.name)
	}
	read, cut := o.Command(o.sourceIn(here.Project), planned)
	c.showReading(o, planned, cut)

	var change store.Change
	switch {
	case before != nil:
		change, err = c.settings.configure(ctx, c.conn, before.ID, "", read)
	case planned || slices.ContainsFunc(read.Tasks, func(task aggregates.Task) bool { return !task.Closed }):
		change, err = c.createFrom(ctx, goalID, read)
	default:
		return nil, errNoOpenTask
	}
	if err != nil {
		return nil, err
	}
	c.showTaken(change, before)
	if _, todos := change.Progress(); todos == 0 && !planned && len(change.Causes) == 0 {
		return nil, errNoOpenTask
	}
	return change.Head, nil
}

// findOrigin returns the goal to carry on, or nil. A goal that is named follows a list that has been moved.
func (c *runCommand) findOrigin(ctx context.Context, goalID, project string, o origin) (*store.Head, error) {
	if goalID == "" {
		return c.conn.finder.Reading(ctx, project, o.isSourceOf)
	}
	head, err := c.conn.store.Load(ctx, goalID)
	if errors.Is(err, aggregates.ErrNoGoal) {
		return nil, nil
	}
	if err != nil || o.isSourceOf(head.Goal) {
		return head, err
	}
	if last := head.Source.File; last != "" && o.file != "" {
		if !filepath.IsAbs(last) {
			last = filepath.Join(head.Settings.Runner.Project, last)
		}
		if _, err := os.Stat(last); errors.Is(err, os.ErrNotExist) {
			return head, nil
		}
	}
	text := fmt.Sprintf("goal %s was not made from %s: give another --goal-id, or none", goalID, o.name)
	return nil, &aggregates.Error{Code: aggregates.CodeGoalExists, Text: text, GoalID: goalID}
}

func (c *runCommand) createFrom(ctx context.Context, goalID string, read aggregates.ReadSource) (store.Change, error) {
	settings, err := c.newSettings(ctx)
	if err != nil {
		return store.Change{}, err
	}
	created := events.GoalCreated{Objective: read.Title, Settings: settings}
	return c.conn.goals.Create(ctx, goalID, aggregates.CreateGoal{GoalCreated: created, Plan: read.Planned != ""}, read)
}

// showReading says how the origin was understood.
func (c *runCommand) showReading(o origin, planned, cut bool) {
	open := slices.DeleteFunc(slices.Clone(o.Tasks), func(task tasklist.Task) bool { return task.Closed })
	switch {
	case planned:
		c.out.stderr.Linef("Read %s as %s, which is planned.", o.name, tasklist.Prose)
	case o.Kind == tasklist.Single:
		c.out.stderr.Linef("Read %s as %s.", o.name, o.Kind)
	default:
		c.out.stderr.Linef("Read %s as %s: %d open, %d skipped.", o.name, o.Kind, len(open), len(o.Tasks)-len(open))
	}
	c.out.stderr.Warnings(o.Notes)
	if cut {
		way := "agents are told to read the rest in the file"
		if o.issue != "" || o.file == events.Stdin {
			way = "save it in the project and use --file, so that agents can read the rest"
		}
		c.out.warn(fmt.Sprintf("briefs carry the first %d KiB of its text: %s", tasklist.MaxBackground>>10, way))
	}
}

// showTaken says what the reading did to the goal, which is new if before is nil.
func (c *runCommand) showTaken(change store.Change, before *store.Head) {
	const shown = 30
	log := slices.DeleteFunc(slices.Clone(change.Events), func(e events.Event) bool {
		_, isRecord := e.Data.(*events.SourceRead)
		return isRecord
	})
	for _, e := range log[:min(shown, len(log))] {
		showEvent(c.out.stderr, change.ID, e)
	}
	if len(log) > shown {
		c.out.stderr.Linef("and %d more", len(log)-shown)
	}
	if before == nil {
		showProtected(c.out.stderr, workers.Protected(change.Goal, workers.Request{}))
		return
	}
	if closed := closedHere(change.Goal); len(closed) > 0 {
		c.out.stderr.Linef("Open in the list, but closed here, so not done again without `loopx todo reopen`: %s",
			aggregates.ListSome(closed))
	}
	done, total := change.Progress()
	c.out.stderr.Linef("%s: carries on, with %d of %d todos done", c.out.stderr.In(render.Strong, change.ID), done, total)
}

// closedHere names the done and cancelled todos whose tasks are open. A new task may have an old one's words.
func closedHere(g *state.Goal) (names []string) {
	for _, task := range g.Reading.Tasks {
		todo := g.Todo(task.TodoID)
		if !task.Closed && !task.Gone && !todo.Live() && todo.SupersededBy == "" {
			title, _, _ := strings.Cut(todo.Text, "\n")
			names = append(names, fmt.Sprintf("%s %.40q", todo.TodoID, title))
		}
	}
	return names
}

// nothingToDo ends a run whose list has no open task.
func (c *runCommand) nothingToDo() error {
	result := struct {
		State  events.GoalState `json:"state"`
		Reason string           `json:"reason"`
	}{events.Done, "no task of " + cmp.Or(c.issue, c.file) + " is open"}
	return c.out.print(result, func() { c.out.Linef("Nothing to do: no task is open. --plan works from the whole text.") })
}
