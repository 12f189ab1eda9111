package events

// Source is the task list or the issue that a goal's work comes from. Its text is a task, and never an
// authority: no command, path or limit is taken from it.
type Source struct {
	// File is a task list's path, relative to the project if it lies inside, or Stdin.
	File string `json:"file,omitempty"`
	// Issue is an issue's web address.
	Issue string `json:"issue,omitempty"`
	// Background is the text around the tasks, which every brief carries.
	Background string `json:"background,omitempty"`
}

// Stdin stands for the file of a task list that came on stdin.
const Stdin = "-"

// SourceRead says that a goal's task list, issue or goal file was read, and was new or had changed.
type SourceRead struct {
	Source
	Reading
}

// Reading is how a source stood when it was last read, so that only its edits count the next time.
type Reading struct {
	// Title is the objective that a task list or an issue gave.
	Title string `json:"title,omitempty"`
	// Tasks holds the tasks that have a todo, in the source's order, which those todos take.
	Tasks []ListedTask `json:"tasks,omitempty"`
	// Planned is the digest of the words of a source that is planned.
	Planned string `json:"planned,omitempty"`
	// Keys holds the objective and the settings that a goal file gave, sorted by name.
	Keys []FileKey `json:"keys,omitempty"`
}

// FileKey is a key of a goal file, under its flag's name. A list's value is in JSON.
type FileKey struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ListedTask ties a task of a list to its todo.
type ListedTask struct {
	// TodoID is empty for a closed task that is kept only to tell it from another with its title.
	TodoID string `json:"todo_id"`
	TaskKey
	// Closed is set if the task was marked as finished or left out, and Gone if it was no longer in the list.
	Closed bool `json:"closed,omitempty"`
	Gone   bool `json:"gone,omitempty"`
}

// TaskKey is what a task is known by when its list is read again.
type TaskKey struct {
	// Label is the id that the list gives it, if it has one that is more than its position.
	Label string `json:"label,omitempty"`
	// Title, Section and Words are short digests of its first line, of the headings above it, and of all that it asks.
	Title   string `json:"title"`
	Section string `json:"section,omitempty"`
	Words   string `json:"words"`
}
