package main

import (
	"context"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

func (a *app) todoCommand() *cobra.Command {
	return group("todo", "Add, change and close a goal's todos",
		a.todoAdd(), a.todoList(), a.todoEdit(), a.todoComplete(), a.todoCancel(), a.todoReopen())
}

func (a *app) todoFlags(cmd *cobra.Command, spec *events.TodoSpec) {
	flags := cmd.Flags()
	flags.StringVar(&spec.Text, "text", "", "what is to be done")
	flags.StringVar((*string)(&spec.Priority), "priority", string(events.DefaultPriority), "P0 (first) to P4")
	flags.StringSliceVar(&spec.After, "after", nil, "a `todo` that must be closed first; repeatable")
	flags.StringVar(&spec.Accept, "accept", "", "a shell `line` that decides whether the todo is complete")
	completeWith(cmd, "priority", oneOf(events.Priorities...))
	completeWith(cmd, "after", a.fromGoal(todoIDs))
}

func (a *app) todoAdd() *cobra.Command {
	var spec events.TodoSpec
	cmd := &cobra.Command{
		Use: "add", Short: "Add a todo",
		Example: "  loopx todo add --text \"Fix the parser\"\n  loopx todo add --todo-id docs --text \"Document it\" --after todo-1 --accept \"test -s docs/parser.md\"",
	}
	cmd.Flags().StringVar(&spec.TodoID, "todo-id", "", "the todo's id (default: todo-N)")
	a.todoFlags(cmd, &spec)
	required(cmd, "text")
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, _ []string) error {
		if err := workers.CheckShellLine("accept", spec.Accept); err != nil {
			return err
		}
		return a.report(a.Do(ctx, head.ID, aggregates.AddTodo{TodoSpec: spec}))
	})
}

func (a *app) todoList() *cobra.Command {
	type todoList struct {
		GoalID string             `json:"goal_id"`
		Todos  []projections.Todo `json:"todos"`
	}
	cmd := &cobra.Command{Use: "list", Short: "List a goal's todos", Example: "  loopx todo list"}
	return a.onGoal(cmd, func(_ context.Context, head *store.Head, _ []string) error {
		todos := projections.StatusOf(head.Goal, a.Store.Time()).Todos
		return a.print(todoList{head.ID, todos}, func() {
			if a.out.Todos("", todos); len(todos) == 0 {
				a.out.Linef("Goal %s has no todos.", head.ID)
			}
		})
	})
}

// onTodo makes cmd act on the todo that its argument, or --todo-id, names.
func (a *app) onTodo(cmd *cobra.Command, run func(ctx context.Context, head *store.Head, todoID string) error) *cobra.Command {
	named := a.idArgument(cmd, "todo-id", a.fromGoal(todoIDs))
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, args []string) error {
		if named(args) == "" {
			return usagef("name the todo: %s TODO", cmd.CommandPath())
		}
		return run(ctx, head, named(args))
	})
}

// idArgument lets cmd take an id as its argument or as a flag, and returns what reads it.
func (a *app) idArgument(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) func(args []string) string {
	id := cmd.Flags().String(flag, "", "the same as the argument")
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), complete
	completeWith(cmd, flag, complete)
	return func(args []string) string { return append(args, *id)[0] }
}

func (a *app) todoEdit() *cobra.Command {
	var edit events.TodoSpec
	cmd := &cobra.Command{
		Use: "edit TODO", Short: "Change a todo's text, priority, dependencies or check",
		Example: "  loopx todo edit todo-1 --priority P0\n  loopx todo edit docs --after \"\" --accept \"\"",
	}
	a.todoFlags(cmd, &edit)
	cmd.MarkFlagsOneRequired("text", "priority", "after", "accept")
	return a.onTodo(cmd, func(ctx context.Context, head *store.Head, todoID string) error {
		if err := workers.CheckShellLine("accept", edit.Accept); err != nil {
			return err
		}
		return a.report(a.Store.Decide(ctx, head.ID, a.Actor, func(d *aggregates.Decision) error {
			todo, err := d.Goal.LiveTodo(todoID)
			if err != nil {
				return err
			}
			spec, given := todo.TodoSpec, cmd.Flags().Changed
			replaceIf(given("text"), &spec.Text, edit.Text)
			replaceIf(given("priority"), &spec.Priority, edit.Priority)
			replaceIf(given("after"), &spec.After, edit.After)
			replaceIf(given("accept"), &spec.Accept, edit.Accept)
			return d.Decide(aggregates.EditTodo{TodoSpec: spec})
		}))
	})
}

func replaceIf[T any](given bool, field *T, value T) {
	if given {
		*field = value
	}
}

func (a *app) todoComplete() *cobra.Command {
	cmd := &cobra.Command{
		Use: "complete TODO", Short: "Complete a todo yourself; the validator and its own check must pass",
		Example: "  loopx todo complete todo-1",
	}
	return a.onTodo(cmd, func(ctx context.Context, head *store.Head, todoID string) error {
		if todo := head.Todo(todoID); todo != nil && todo.Status == aggregates.TodoDone {
			return a.report(store.Change{Head: head}, nil)
		}
		return a.check(ctx, head, events.CheckStarted{Opening: events.Opening{Purpose: events.CheckTodo, TodoID: todoID}})
	})
}

// check has the validator judge a person's claim, and fails unless it is accepted.
func (a *app) check(ctx context.Context, head *store.Head, check events.CheckStarted) error {
	var checkID string
	err := a.inSession(ctx, head, func(s *workers.Session, _ *render.Progress) (err error) {
		checkID, err = s.RunCheck(a.Actor, check)
		return err
	})
	if err == nil {
		head, err = a.Store.Load(ctx, head.ID)
	}
	if err != nil {
		return err
	}
	detail, err := workers.Detail(ctx, a.Store, head, checkID)
	if err != nil {
		return err
	}
	type checked struct {
		workers.TurnDetail
		Error string `json:"error,omitempty"`
	}
	accepted := detail.Outcome == events.Accepted
	return a.conclude(accepted, exitFailed, checked{detail, detail.Reason}, func() {
		a.out.Ending(detail.Turn)
		a.showFailedCheck(ctx, detail.Verdict)
	})
}

func (a *app) todoCancel() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cancel TODO", Short: "Drop a todo; those that came after it no longer wait for it", Example: "  loopx todo cancel todo-2",
	}
	return a.onTodo(cmd, func(ctx context.Context, head *store.Head, todoID string) error {
		if todo := head.Todo(todoID); todo != nil && todo.Edits != nil {
			fate := "stay in the directory: `loopx turn undo` takes them out, the last first"
			if head.KeptWork(todoID) != nil {
				fate = "are dropped: `loopx turn diff` still shows them"
			}
			a.err.Warnings([]string{"the unvalidated edits of " + aggregates.ListSome(todo.Edits.Turns) + " " + fate})
		}
		return a.cancelling(ctx, head, aggregates.CancelTodo{TodoID: todoID})
	})
}

func (a *app) todoReopen() *cobra.Command {
	cmd := &cobra.Command{Use: "reopen TODO", Short: "Make a completed or cancelled todo live again", Example: "  loopx todo reopen todo-2"}
	return a.onTodo(cmd, func(ctx context.Context, head *store.Head, todoID string) error {
		return a.report(a.Do(ctx, head.ID, aggregates.ReopenTodo{TodoID: todoID}))
	})
}
