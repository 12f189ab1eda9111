package state

import "loopx/events"

// Offer is the goal's pull request, and what has come back from it.
type Offer struct {
	events.PullRequestUpdated
}

func (g *Goal) updatePullRequest(data *events.PullRequestUpdated) { g.Offer.PullRequestUpdated = *data }

func (g *Goal) takeFeedback(*events.FeedbackTaken) error { return nil }

func (g *Goal) answerFeedback(*events.FeedbackAnswered) error { return nil }
