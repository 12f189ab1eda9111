package operator

import (
	"context"
	"strings"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
	"loopx/projections/words"
)

// Undo takes a turn's changes back, and puts them back again.
type Undo struct{ Goals Goals }

// Undone is what an undo did.
type Undone struct {
	TurnID string              `json:"turn_id"`
	Redo   bool                `json:"redo"`
	Files  []events.FileChange `json:"files"`
	// OpenTodo is the todo that the turn had completed, which is open again.
	OpenTodo string `json:"open_todo,omitempty"`
	// Irreversible lists what a turn that worked in place did outside the project's files.
	Irreversible []string `json:"irreversible,omitempty"`
	// NotWrittenBack says why the directory is not yet as the undo leaves the goal.
	NotWrittenBack string `json:"not_written_back,omitempty"`
}

// Turn undoes a turn or, with redo, its undo.
func (u Undo) Turn(ctx context.Context, head *store.Head, turnID string, redo bool) (Undone, error) {
	if head.Freed {
		return Undone{}, aggregates.Freed(head.ID)
	}
	node := u.Goals.Node
	turn, err := projections.FindTurn(ctx, node.Store, head, turnID)
	if err != nil {
		return Undone{}, err
	}
	command, err := u.reverse(ctx, head, turn, redo)
	if err != nil {
		return Undone{}, err
	}
	if _, err := u.Goals.Do(ctx, head.ID, command); err != nil {
		return Undone{}, err
	}
	head, err = u.Goals.exchange(ctx, head, node.Courier.Deliver)
	if err != nil {
		return Undone{}, err
	}

	undone := Undone{TurnID: turnID, Redo: redo, Irreversible: irreversible(turn)}
	undone.NotWrittenBack = words.NotWrittenBack(aggregates.Assess(head.Goal, head.Updated))
	if turn.CompletedTodo && head.Todo(turn.TodoID).Live() {
		undone.OpenTodo = turn.TodoID
	}
	change, err := Delivery{node}.diffSpan(ctx, head.Goal, command.Span)
	undone.Files = append([]events.FileChange{}, change.Files...)
	return undone, err
}

// reverse merges the turn's work out of the goal, once that has the person's latest edits.
func (u Undo) reverse(
	ctx context.Context, head *store.Head, turn *projections.Turn, redo bool,
) (command aggregates.UndoTurn, err error) {
	node := u.Goals.Node
	command = aggregates.UndoTurn{TurnID: turn.TurnID, Completed: turn.CompletedTodo}
	command.TodoID = turn.TodoID
	command.Redo = redo
	if _, err := command.Reversal(head.Goal, turn.Span()); err != nil {
		return command, err
	}
	head, err = u.Goals.exchange(ctx, head, node.Courier.TakeIn)
	if err != nil {
		return command, err
	}
	reversal, err := command.Reversal(head.Goal, turn.Span())
	if err != nil {
		return command, err
	}
	trees, err := node.Workspaces.Trees(head.Goal, head.Settings.Runner)
	if err != nil {
		return command, err
	}
	merged, err := trees.Merge(ctx, reversal.Onto, reversal.Work)
	command.Span = events.Span{From: reversal.Onto, To: merged.Base}
	command.OnHead = reversal.OnHead
	command.Conflicts = merged.Conflicts
	return command, err
}

func irreversible(turn *projections.Turn) (paths []string) {
	for _, violation := range turn.Violations() {
		lost := violation.Rule == events.RuleRefLost || violation.Rule == events.RuleSecretLost
		if lost || strings.HasPrefix(violation.Path, ".git/") {
			paths = append(paths, violation.Path)
		}
	}
	return paths
}
