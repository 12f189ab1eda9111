package mcpserver

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/detach"
	"loopx/events"
)

const maxTodosInCall = 100

// Changed is the result of a tool that adds to a goal.
type Changed struct {
	Standing
	Added     []string `json:"added,omitempty" jsonschema:"ids of the new todos, decision or constraint"`
	Protected []string `json:"protected,omitempty" jsonschema:"paths that no turn may change"`
}

func (s *server) changed(ctx context.Context, change store.Change) (result Changed, err error) {
	for _, e := range change.Events {
		switch data := e.Data.(type) {
		case *events.TodoAdded:
			result.Added = append(result.Added, data.TodoID)
		case *events.DecisionRecorded:
			result.Added = append(result.Added, data.DecisionID)
		case *events.ConstraintAdded:
			result.Added = append(result.Added, data.ConstraintID)
		}
	}
	if result.Standing, err = s.standing(ctx, change.Goal); err != nil {
		return result, fmt.Errorf("the change to goal %s is recorded, so do not repeat it, but then: %w", change.ID, err)
	}
	return result, nil
}

func (s *server) do(ctx context.Context, request *mcp.CallToolRequest, goal GoalRef, commands ...aggregates.Command) (*mcp.CallToolResult, Changed, error) {
	if _, err := s.load(ctx, goal); err != nil {
		return nil, Changed{}, err
	}
	change, err := s.operator(request).Do(ctx, goal.GoalID, commands...)
	if err != nil {
		return nil, Changed{}, err
	}
	result, err := s.changed(ctx, change)
	return nil, result, err
}

// newTodo has no field for a command: only a person gives a todo a check of its own.
type newTodo struct {
	Text     string          `json:"text" jsonschema:"all that its worker is told about it: what to change, where, and how to see that it is done"`
	TodoID   string          `json:"todo_id,omitempty" jsonschema:"letters, digits, - and _; default: todo-1, todo-2 and so on"`
	Priority events.Priority `json:"priority,omitempty" jsonschema:"P0 (first) to P4; default: P2"`
	After    []string        `json:"after,omitempty" jsonschema:"ids of earlier todos that must be closed first"`
}

func addTodoCommands(todos []newTodo) (commands []aggregates.Command, err error) {
	if len(todos) > maxTodosInCall {
		return nil, fmt.Errorf("one call takes at most %d todos, not %d: give the rest to add_todos", maxTodosInCall, len(todos))
	}
	for _, todo := range todos {
		commands = append(commands, aggregates.AddTodo{TodoSpec: events.TodoSpec{TodoID: todo.TodoID, Text: todo.Text, Priority: todo.Priority, After: todo.After}})
	}
	return commands, nil
}

type newTodos struct {
	GoalRef
	Todos []newTodo `json:"todos" jsonschema:"the steps, in order"`
}

func (s *server) addTodos(ctx context.Context, request *mcp.CallToolRequest, in newTodos) (*mcp.CallToolResult, Changed, error) {
	commands, err := addTodoCommands(in.Todos)
	if err != nil {
		return nil, Changed{}, err
	}
	return s.do(ctx, request, in.GoalRef, commands...)
}

type newDecision struct {
	GoalRef
	events.Choice
}

func (s *server) recordDecision(ctx context.Context, request *mcp.CallToolRequest, in newDecision) (*mcp.CallToolResult, Changed, error) {
	return s.do(ctx, request, in.GoalRef, aggregates.AddDecision{Choice: in.Choice})
}

type newConstraint struct {
	GoalRef
	Text string `json:"text" jsonschema:"what must hold from now on"`
}

func (s *server) addConstraint(ctx context.Context, request *mcp.CallToolRequest, in newConstraint) (*mcp.CallToolResult, Changed, error) {
	return s.do(ctx, request, in.GoalRef, aggregates.Replan{Constraint: in.Text})
}

// Work is the result of start_work.
type Work struct {
	Run detach.Run `json:"run" jsonschema:"outcome is started, already_running, or ended if the goal is done or needs a person"`
	Standing
}

func (s *server) startWork(ctx context.Context, _ *mcp.CallToolRequest, in GoalRef) (_ *mcp.CallToolResult, work Work, err error) {
	head, err := s.load(ctx, in)
	if err == nil {
		work.Run, err = detach.Start(ctx, s.node, head, s.runFlags...)
	}
	if err == nil {
		head, err = s.load(ctx, in)
	}
	if err == nil {
		work.Standing, err = s.standing(ctx, head.Goal)
	}
	return nil, work, err
}
