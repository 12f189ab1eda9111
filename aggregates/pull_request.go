package aggregates

import (
	"fmt"
	"slices"
	"strings"

	"loopx/aggregates/state"
	"loopx/events"
)

// maxRounds is how often a CI job is mended, without passing, before a person is asked.
const maxRounds = 2

// RecordPush records where the goal's pull request is, and the commit that it has.
type RecordPush events.PullRequestUpdated

func (c RecordPush) decide(d *Draft) error {
	if pushed := events.PullRequestUpdated(c); pushed != d.Goal.Offer.PullRequestUpdated {
		d.emit("", &pushed)
	}
	return nil
}

// TakeComment makes a todo of a comment on the pull request, if it calls for one and has had none.
type TakeComment struct {
	Key, Author, Text string
	// Path, Line and Hunk say what a comment on a line is about. Earlier is what its thread held before it.
	Path, Hunk string
	Line       int
	Earlier    []string
	// Ours marks what loopx wrote, whose author may well be a reviewer too.
	Ours, Bot, Approves, Resolved bool
	// MayWrite is set if the author has write access now.
	MayWrite bool
}

// IsNew reports whether the comment would be taken, were its author a writer.
func (c TakeComment) IsNew(g *state.Goal) bool {
	asks := !c.Ours && !c.Bot && !c.Approves && !c.Resolved && strings.TrimSpace(c.Text) != ""
	return asks && g.Offer.Taken(c.Key) == nil
}

func (c TakeComment) decide(d *Draft) error {
	if !c.MayWrite || !c.IsNew(d.Goal) {
		return nil
	}
	_, err := d.takeFeedback(events.FeedbackTaken{Key: c.Key}, events.DefaultPriority, commentTask(c))
	return err
}

// CIJob is a CI job or a status that has ended.
type CIJob struct {
	Name, Output string
	Failed       bool
	// Excused is set if it fails on the base too, or has yet to end there.
	Excused bool
}

// TakeChecks makes one todo of the CI jobs that have newly failed on the pull request's tip.
// If one of them has had its rounds, the todo waits at a gate.
type TakeChecks struct {
	Commit string
	Jobs   []CIJob
}

// Unmended returns the failed jobs that would become a todo.
func (c TakeChecks) Unmended(g *state.Goal) []CIJob {
	if c.Commit != g.Offer.Commit {
		return nil
	}
	var taken []string
	for _, feedback := range g.Offer.Feedback {
		if feedback.Commit == c.Commit || g.Todo(feedback.TodoID).Live() {
			taken = append(taken, feedback.Checks...)
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Jobs), func(job CIJob) bool {
		return !job.Failed || job.Excused || slices.Contains(taken, job.Name)
	})
}

func (c TakeChecks) decide(d *Draft) error {
	g := d.Goal
	if recovered := c.recovered(g); len(recovered) > 0 {
		d.emit("", &events.ChecksRecovered{Checks: recovered})
	}
	failed := c.Unmended(g)
	if len(failed) == 0 {
		return nil
	}
	var names, stubborn []string
	for _, job := range failed {
		names = append(names, job.Name)
		// An answer buys as many rounds again.
		if rounds := g.Offer.Failures[job.Name]; rounds > 0 && rounds%maxRounds == 0 {
			stubborn = append(stubborn, job.Name)
		}
	}
	taken := events.FeedbackTaken{Key: "ci/" + c.Commit + "/" + names[0], Checks: names, Commit: c.Commit}
	todoID, err := d.takeFeedback(taken, "P1", checksTask(failed))
	if err != nil || len(stubborn) == 0 {
		return err
	}
	reason := fmt.Sprintf("CI still fails after %d rounds of mending: %s", maxRounds, ListSome(stubborn))
	d.openGate("", events.GateOpened{Kind: events.GateFailing, TodoID: todoID, Reason: reason})
	return nil
}

func (c TakeChecks) recovered(g *state.Goal) (names []string) {
	for _, job := range c.Jobs {
		if c.Commit == g.Offer.Commit && !job.Failed && g.Offer.Failures[job.Name] > 0 {
			names = append(names, job.Name)
		}
	}
	return names
}

func (d *Draft) takeFeedback(taken events.FeedbackTaken, priority events.Priority, task string) (string, error) {
	g := d.Goal
	if !g.Offer.Exists() {
		return "", invalid("goal %s has no pull request", g.ID)
	}
	taken.TodoID = freeID(g, "todo", len(g.Todos)+1, nil)
	spec := events.TodoSpec{TodoID: taken.TodoID, Priority: priority, Text: task}
	if err := (AddTodo{TodoSpec: spec}).decide(d); err != nil {
		return "", err
	}
	d.emit("", &taken)
	return taken.TodoID, nil
}

// Unanswered returns the feedback whose todo is closed, and that has had no reply.
func Unanswered(g *state.Goal) []state.Feedback {
	return slices.DeleteFunc(slices.Clone(g.Offer.Feedback), func(feedback state.Feedback) bool {
		return feedback.Answered || g.Todo(feedback.TodoID).Live()
	})
}

// RecordAnswer records that the forge has the reply to some feedback.
type RecordAnswer events.FeedbackAnswered

func (c RecordAnswer) decide(d *Draft) error {
	if feedback := d.Goal.Offer.Taken(c.Key); feedback != nil && !feedback.Answered {
		d.emit("", new(events.FeedbackAnswered(c)))
	}
	return nil
}

// answersComment reports whether a todo came from a comment. Its author reads the reply, so an answer
// that changes nothing needs nobody else to agree.
func answersComment(g *state.Goal, todoID string) bool {
	feedback := g.Offer.Behind(todoID)
	return feedback != nil && feedback.IsComment()
}

// NeedsTest reports whether --require-tests holds for a turn. A red CI job is the test of its own mend,
// and a mere answer to a comment has nothing to test.
func NeedsTest(g *state.Goal, turn *state.Turn) bool {
	if !turn.Settings.RequireTests || turn.Held != nil {
		return false
	}
	feedback := g.Offer.Behind(turn.TodoID)
	return feedback == nil || feedback.IsComment() && (g.Todo(turn.TodoID).Worked || g.ChangedFiles(turn))
}

// Merging reports whether a todo has yet to bring in somebody's commits.
func Merging(g *state.Goal) bool {
	return state.Find(g.Todos, func(todo *state.Todo) bool { return todo.Live() && todo.Merges != "" }) != nil
}

// HasWork reports whether accepted turns have changed any file.
func HasWork(g *state.Goal) bool {
	work := g.Work()
	return work.From.ID != work.To.ID
}
