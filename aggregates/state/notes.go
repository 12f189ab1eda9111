package state

import (
	"slices"

	"loopx/events"
)

// A todo that takes many turns must not push out what the others have learnt.
const (
	notesKept    = 60
	notesPerTodo = 3
)

// Note is what an accepted turn left for later ones. A planning turn's has no todo.
type Note struct {
	TurnID string
	TodoID string `json:",omitempty"`
	events.Note
}

func (g *Goal) keepNote(turnID, todoID string, note *events.Note) {
	if note == nil {
		return
	}
	notes, same := g.Notes, 0
	for i, old := range slices.Backward(g.Notes) {
		if old.TodoID != todoID {
			continue
		}
		same++
		if same == notesPerTodo {
			notes = slices.Concat(notes[:i], notes[i+1:])
		}
	}
	g.Notes = keepLast(notes, Note{TurnID: turnID, TodoID: todoID, Note: *note}, notesKept)
}

// Message is a commit message, with the turn that wrote it.
type Message struct{ TurnID, Text string }

func (g *Goal) keepMessage(turn *Turn, accepted bool) {
	switch todo, result := g.Todo(turn.TodoID), turn.Work.Result; {
	case !todo.Live() || !turn.BringsWork():
	case accepted:
		todo.Message = nil
	case result != nil && result.CommitMessage != "":
		todo.Message = &Message{TurnID: turn.ID, Text: result.CommitMessage}
	}
}

// KeptMessage returns the commit message of the work that is kept or held for a todo, or "".
func (g *Goal) KeptMessage(todoID string) string {
	todo := g.Todo(todoID)
	if todo == nil || todo.Message == nil || todo.Edits == nil && todo.Held == nil || g.Withdrawn(todo.Message.TurnID) {
		return ""
	}
	return todo.Message.Text
}
