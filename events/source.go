package events

// Source is the task list, the issue or the goal file that a goal's work comes from. Its text is a task,
// and never an authority: no command, path or limit is taken from a task list or an issue.
type Source struct {
	// File is a task list's path, or "-" for one that came on stdin.
	File string `json:"file,omitempty"`
	// Issue is an issue's web address.
	Issue string `json:"issue,omitempty"`
	// Background is the text around the tasks, which every brief carries.
	Background string `json:"background,omitempty"`
}

// SourceRead says that a goal's source was read, and was new or had changed.
type SourceRead struct{ Source }
