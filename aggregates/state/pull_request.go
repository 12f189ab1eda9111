package state

import (
	"maps"
	"slices"

	"loopx/events"
)

// Offer is the goal's pull request, and what has come back from it.
type Offer struct {
	events.PullRequestUpdated
	Feedback []Feedback `json:",omitempty"`
	// Failures counts, for each CI job, the todos that it has caused since it last passed.
	Failures map[string]int `json:",omitempty"`
}

// Feedback is a comment or a failed CI run that has become a todo.
type Feedback struct {
	events.FeedbackTaken
	// EventID is that of its FeedbackTaken, which nobody without the log can guess.
	EventID  string
	Answered bool `json:",omitempty"`
}

// Exists reports whether the goal has a pull request.
func (o *Offer) Exists() bool { return o.Number != 0 }

// Taken returns the feedback with this key, or nil.
func (o *Offer) Taken(key string) *Feedback {
	return Find(o.Feedback, func(f *Feedback) bool { return f.Key == key })
}

// Behind returns the feedback that a todo came from, or nil.
func (o *Offer) Behind(todoID string) *Feedback {
	return Find(o.Feedback, func(f *Feedback) bool { return f.TodoID == todoID })
}

// IsComment tells a comment from a CI run.
func (f *Feedback) IsComment() bool { return len(f.Checks) == 0 }

func (g *Goal) updatePullRequest(data *events.PullRequestUpdated) {
	// Its address changes when the repository is renamed or moved.
	moved := data.Number == g.Offer.Number && data.Remote == g.Offer.Remote && data.Branch == g.Offer.Branch
	if data.URL != g.Offer.URL && !moved {
		g.Offer = Offer{}
	}
	g.Offer.PullRequestUpdated = *data
}

func (g *Goal) takeFeedback(eventID string, data *events.FeedbackTaken) error {
	offer := &g.Offer
	if !offer.Exists() || offer.Taken(data.Key) != nil || !g.Todo(data.TodoID).Live() {
		return FeedbackOnce
	}
	offer.Feedback = append(slices.Clip(offer.Feedback), Feedback{FeedbackTaken: *data, EventID: eventID})
	if len(data.Checks) == 0 {
		return nil
	}
	failures := map[string]int{}
	maps.Copy(failures, offer.Failures)
	for _, name := range data.Checks {
		failures[name]++
	}
	offer.Failures = failures
	return nil
}

func (g *Goal) answerFeedback(data *events.FeedbackAnswered) error {
	if taken := g.Offer.Taken(data.Key); taken == nil || taken.Answered {
		return AnswerOnce
	}
	g.Offer.Feedback = slices.Clone(g.Offer.Feedback)
	g.Offer.Taken(data.Key).Answered = true
	return nil
}

func (g *Goal) recoverChecks(data *events.ChecksRecovered) {
	failures := maps.Clone(g.Offer.Failures)
	for _, name := range data.Checks {
		delete(failures, name)
	}
	if len(failures) == 0 {
		failures = nil // as a snapshot gives it back
	}
	g.Offer.Failures = failures
}
