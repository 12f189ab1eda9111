package operator

import (
	"context"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
	"loopx/workers"
)

// Undo takes an in-place turn's changes out of the directory, and puts them back.
type Undo struct{ Goals Goals }

// Undone is what an undo did.
type Undone struct {
	TurnID string              `json:"turn_id"`
	Redo   bool                `json:"redo"`
	Files  []events.FileChange `json:"files"`
	// OpenTodo is the todo that the turn had completed, which is open again.
	OpenTodo string `json:"open_todo,omitempty"`
	// Irreversible lists what could not be brought back.
	Irreversible []string `json:"irreversible,omitempty"`
}

// Turn undoes a turn or, with redo, its undo.
func (u Undo) Turn(ctx context.Context, head *store.Head, turnID string, redo bool) (Undone, error) {
	node := u.Goals.Node
	command := aggregates.UndoTurn{TurnID: turnID, TurnUndone: events.TurnUndone{Redo: redo}}
	if head.Settings.Isolated { // it has no directory to hold
		_, err := command.Work(head.Goal)
		return Undone{}, err
	}
	turn, held, err := holdFor(ctx, node, head, turnID)
	if err != nil {
		return Undone{}, err
	}
	defer held.Release()
	head, err = node.Store.Load(ctx, head.ID)
	if err != nil {
		return Undone{}, err
	}
	command.TodoID = turn.TodoID
	command.Span = turn.Span()
	command.Completed = turn.CompletedTodo
	command.Violations = turn.Violations()
	work, err := command.Work(head.Goal)
	if err != nil {
		return Undone{}, err
	}
	if redo {
		if err := node.Directories.MoveIn(ctx, held, head.ID); err != nil {
			return Undone{}, err
		}
	}

	undone := Undone{TurnID: turnID, Redo: redo}
	undone.Irreversible, err = held.Irreversible(ctx, work)
	if err != nil {
		return Undone{}, err
	}
	command.Span, err = held.Undo(ctx, work)
	if err != nil {
		return Undone{}, err
	}
	recorded, err := u.Goals.Do(ctx, head.ID, command)
	if err != nil {
		return Undone{}, err
	}
	if turn.CompletedTodo && recorded.Todo(turn.TodoID).Live() {
		undone.OpenTodo = turn.TodoID
	}
	change, err := held.Diff(ctx, command.Span)
	undone.Files = append([]events.FileChange{}, change.Files...)
	return undone, err
}

// holdFor returns a turn's record, with the directory in which it ran held.
func holdFor(
	ctx context.Context, node *workers.Node, head *store.Head, turnID string,
) (*projections.Turn, *workers.HeldDirectory, error) {
	turn, err := projections.FindTurn(ctx, node.Store, head, turnID)
	if err != nil {
		return nil, nil, err
	}
	held, err := node.Directories.Hold(ctx, head.Goal, head.SettingsWith(turn.Runner).Runner)
	return turn, held, err
}
