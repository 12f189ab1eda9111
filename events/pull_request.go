package events

// PullRequest is where a goal's work is offered.
type PullRequest struct {
	// URL is its web address.
	URL    string `json:"url"`
	Number int64  `json:"number"`
	// Remote is the name that the person's repository has for the forge's.
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
}

// PullRequestUpdated says that a commit was pushed to the goal's pull request. The first says that it was opened.
type PullRequestUpdated struct {
	PullRequest
	Commit string `json:"commit"`
}

// FeedbackTaken says that something on the pull request has become a todo, which is added in the same decision.
type FeedbackTaken struct {
	// Key names it on the forge, so that it is taken once.
	Key    string `json:"key"`
	TodoID string `json:"todo_id"`
	// Checks names the CI jobs that failed on Commit. A comment has neither.
	Checks []string `json:"checks,omitempty"`
	Commit string   `json:"commit,omitempty"`
}

// FeedbackAnswered says that the forge has the reply to it.
type FeedbackAnswered struct {
	Key string `json:"key"`
}

// ChecksRecovered says that CI jobs which had failed on the pull request now pass.
type ChecksRecovered struct {
	Checks []string `json:"checks"`
}
