package events

// GoalIsolated says that a goal goes on from its branch, apart from the directory, as if made with --isolated.
type GoalIsolated struct {
	// Head is the project in Commit, which is the branch's tip.
	Head   Tree   `json:"head"`
	Commit string `json:"commit"`
	// Origin is the project in the commit that the branch began on.
	Origin Tree `json:"origin"`
}
