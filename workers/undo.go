package workers

import (
	"context"
	"fmt"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
)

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

// Undo takes an in-place turn's changes out of the directory or, with redo, puts them back.
func (o Operator) Undo(ctx context.Context, head *store.Head, turnID string, redo bool) (Undone, error) {
	if head.Settings.Isolated {
		return Undone{}, fmt.Errorf("goal %s is isolated, so its turns never touched your directory: there is nothing to undo", head.ID)
	}
	turn, held, err := o.holdFor(ctx, head, turnID)
	if err != nil {
		return Undone{}, err
	}
	defer held.release()
	if head, err = o.Store.Load(ctx, head.ID); err != nil {
		return Undone{}, err
	}
	span, err := undoSpan(head.Goal, turn, redo)
	if err != nil {
		return Undone{}, err
	}
	if redo {
		if occupied, err := o.moveIn(ctx, held, head.Goal); err != nil || occupied != nil {
			return Undone{}, occupiedError(occupied, err)
		}
	}

	undone := Undone{TurnID: turnID, Redo: redo}
	if undone.Irreversible, err = held.Irreversible(ctx, span); err != nil {
		return Undone{}, err
	}
	if span, err = held.Undo(ctx, span); err != nil {
		return Undone{}, err
	}
	recorded, err := o.Do(ctx, head.ID, aggregates.UndoTurn{
		TurnID: turnID, TurnUndone: events.TurnUndone{TodoID: turn.TodoID, Span: span, Redo: redo},
		Completed: turn.CompletedTodo, Violations: turn.Violations(),
	})
	if err != nil {
		return Undone{}, err
	}
	if turn.CompletedTodo && recorded.Todo(turn.TodoID).Live() {
		undone.OpenTodo = turn.TodoID
	}
	change, err := held.Diff(ctx, span)
	undone.Files = append([]events.FileChange{}, change.Files...)
	return undone, err
}

// undoSpan returns the work to take back: the turn's own, or else that of its last undo.
func undoSpan(g *aggregates.Goal, turn *projections.Turn, redo bool) (events.Span, error) {
	span := turn.Span()
	if last := g.LastUndo(turn.TurnID); last != nil {
		span = last.Span
	}
	switch undone := g.Undone(turn.TurnID); {
	case len(g.Turns) > 0:
		return span, fmt.Errorf("%s has not ended: finish it with `%s`, or end it with `%s`", g.Turns[0].ID, g.Command("run"), g.Command("turn cancel"))
	case undone && !redo:
		return span, fmt.Errorf("%s is undone already: `loopx turn undo %[1]s --redo` puts its changes back", turn.TurnID)
	case !undone && redo:
		return span, fmt.Errorf("%s is not undone, so there is nothing to redo", turn.TurnID)
	case shelved(g, turn):
		return span, fmt.Errorf("the edits of %s are put aside already, until %s runs again", turn.TurnID, aggregates.TodoName(turn.TodoID))
	case span.To.IsZero() || span.From == span.To:
		return span, fmt.Errorf("%s changed nothing, so there is nothing to undo: `%s` shows the turns", turn.TurnID, g.Command("turn list"))
	default:
		return span, nil
	}
}

func shelved(g *aggregates.Goal, turn *projections.Turn) bool {
	kept := g.KeptWork(turn.TodoID)
	return kept != nil && slices.Contains(kept.Turns, turn.TurnID)
}

// holdFor returns a turn's record, with the directory in which it ran held.
func (o Operator) holdFor(ctx context.Context, head *store.Head, turnID string) (*projections.Turn, *heldDirectory, error) {
	turn, err := projections.FindTurn(ctx, o.Store, head, turnID)
	if err != nil {
		return nil, nil, err
	}
	held, err := o.hold(ctx, head.Goal, TurnRequest{Runner: turn.Runner}.runner(head.Goal))
	return turn, held, err
}

func occupiedError(occupied *aggregates.Assessment, err error) error {
	if occupied != nil {
		return fmt.Errorf("%s: %s", occupied.Reason, occupied.NextCommand)
	}
	return err
}
