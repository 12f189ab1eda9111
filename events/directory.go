package events

// Directory is the person's project at one moment.
type Directory struct {
	Project string `json:"project"`
	Tree    Tree   `json:"tree"`
	// Commit and Branch are absent outside git. Branch is "HEAD" if the directory is on none.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Busy is what git was in the middle of when the goal began, such as a merge. No branch is named then.
	Busy string `json:"busy,omitempty"`
}

// EditsTaken brings the person's own edits into a goal that writes back to their directory.
type EditsTaken struct {
	Directory Directory `json:"directory"`
	// Head is the new head. It differs from the directory only by work that has yet to be written back.
	Head Tree `json:"head"`
	// Baseline is the new head less the goal's own work.
	Baseline Tree `json:"baseline"`
	// Reference is the tree of the last approved tests, with the edits. Absent means Baseline.
	Reference Tree `json:"reference,omitzero,omitempty"`
	// Files names up to MaxListed of the FileCount files that the person changed. A goal's first has none.
	Files     []FileChange `json:"files,omitempty"`
	FileCount int          `json:"file_count,omitempty"`
}

// WrittenBack says that the directory has all the work up to a head.
type WrittenBack struct {
	Tree Tree `json:"tree"`
	// Setup is the run that followed in the directory, if the work changed its dependencies.
	Setup *Run `json:"setup,omitempty"`
}

// Obstacle is what keeps accepted work out of the directory.
type Obstacle string

// The obstacles.
const (
	ObstacleConflict Obstacle = "conflict"
	ObstacleBranch   Obstacle = "other_branch"
	ObstacleGitBusy  Obstacle = "git_busy"
	ObstacleError    Obstacle = "error"
)

// WriteBackHeld says that the directory was left alone. The work stays on the head, and the goal goes on.
type WriteBackHeld struct {
	Obstacle Obstacle `json:"obstacle"`
	// Detail is the paths in conflict, the other branch, what git is in the middle of, or the error.
	Detail string `json:"detail"`
}
