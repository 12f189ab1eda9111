// Package tasklist reads tasks as people write them down: in Markdown, in JSON, or in an issue. All that it
// returns is text: it takes no command, path or limit from them.
package tasklist

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"loopx/aggregates"
	"loopx/events"
)

// Limits of a list.
const (
	maxBytes = 2 << 20
	maxLines = 50_000
	maxTasks = 10_000
	// maxNesting counts the marks of lists and quotes that start one line.
	maxNesting = 32
	// MaxBackground is what every brief carries, at most.
	MaxBackground = 32 << 10
	maxTaskText   = 60 << 10
	maxTitle      = 200
	// maxMarked bounds the lines in which marks are looked for, which is slow.
	maxMarked = 2000
)

// Kind says how a list was written.
type Kind string

// The kinds, in words that follow "as".
const (
	Checklist Kind = "a checklist"
	Headed    Kind = "a plan of headed tasks"
	Bullets   Kind = "a list of tasks"
	Stories   Kind = "a list of user stories"
	Prose     Kind = "a description"
	Single    Kind = "one task"
)

// List is what a file or an issue says.
type List struct {
	Kind Kind
	// Title may be empty.
	Title string
	// untitled says that Title is only the first line.
	untitled bool
	Tasks    []Task
	// Around is the text around the tasks, and Whole all of it.
	Around, Whole string
	// Notes tells a person what was left out, or read in one of two possible ways.
	Notes []string
}

// Task is a task of a list, whose parts are still apart.
type Task struct {
	// Number is what the list calls it: T012, US-3 or 2.1.
	Number string
	// Title is its first line and Details the rest. Remarks are told to the agent, but are no part of what it asks.
	Title, Details, Remarks string
	// Section holds the headings above it.
	Section  []string
	Priority events.Priority
	// After holds the positions of the tasks that it waits for.
	After []int
	// Closed is set if it is finished, or is not to be done.
	Closed bool
	// Fixed is set if Number is an id, which stays when tasks move.
	Fixed bool
}

var goalFile = pattern(`(?m)^(objective|goal[_-]id):`)

// Read reads a file.
func Read(file io.Reader) (*List, error) {
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("it is over %d MiB: split it", maxBytes>>20)
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return nil, errors.New("it is not text in UTF-8: save it as that")
	}
	text := plainLines(string(content))
	if fenced, found := strings.CutPrefix(strings.TrimSpace(text), "```json\n"); found {
		if inside, closed := strings.CutSuffix(fenced, "\n```"); closed && !strings.Contains(inside, "\n```") {
			text = "\n" + inside
		}
	}
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("it is empty")
	case startsAsJSON().MatchString(text):
		return checked(readJSON(text))
	case !strings.HasPrefix(text, "---") && len(goalFile().FindAllString(text, 2)) == 2 && !strings.Contains(text, "```"):
		return nil, errors.New("it is a goal file, which may give commands: use `loopx goal apply -f FILE`")
	default:
		return checked(readMarkdown(text))
	}
}

var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace

func checkCount(tasks int) error {
	if tasks > maxTasks {
		return fmt.Errorf("it has %d tasks, and the limit is %d: split it", tasks, maxTasks)
	}
	return nil
}

func checked(list *List, err error) (*List, error) {
	if err != nil {
		return nil, err
	}
	open := 0
	for _, task := range list.Tasks {
		if task.Closed {
			continue
		}
		open++
		if len(task.Title)+len(task.Details)+len(task.Remarks) > maxTaskText {
			list.notef("the task %.60q is cut at %d KiB", task.Title, maxTaskText>>10)
		}
	}
	if open > aggregates.MaxListedTasks {
		return nil, fmt.Errorf("it has %d open tasks, and the limit is %d: split it", open, aggregates.MaxListedTasks)
	}
	return list, nil
}

func (l *List) notef(format string, args ...any) {
	l.Notes = append(l.Notes, fmt.Sprintf(format, args...))
}

// Command returns what brings a goal in line with the list, or with all of its text if that is to be planned.
// It also reports whether the background had to be cut.
func (l *List) Command(source events.Source, planned bool) (read aggregates.ReadSource, cut bool) {
	name := cmp.Or(source.Issue, filepath.Base(source.File))
	if name == events.Stdin {
		name = "the list"
	}
	title := strings.TrimSpace(l.Title)
	// The title names the branch and the pull request, and a file's first words may be private.
	// Text on stdin has no other name.
	if l.untitled && source.File != "" && source.File != events.Stdin {
		title = ""
	}
	read.Title = cmp.Or(clip(title, maxTitle, "…"), "Do the tasks of "+name)
	background := l.Around
	if planned {
		background = l.Whole
		read.Planned = digest(strings.Join(strings.Fields(l.Title+" "+l.Whole), " "))
	} else {
		for _, task := range l.Tasks {
			read.Tasks = append(read.Tasks, task.forGoal())
		}
	}
	start, rest := "", "\n\n[The rest is cut.]"
	if source.File != "" && source.File != events.Stdin {
		start = "This is from " + name + ". Do not edit that file, even to tick a task: loopx keeps track."
		rest = "\n\n[The rest is cut: read it in " + name + ".]"
	}
	background = paragraphs(start, background)
	source.Background = clip(background, MaxBackground, rest)
	read.Source = source
	return read, len(background) > MaxBackground
}

// start returns as much of a task as its todo can hold.
func (t Task) start() string { return clip(t.Title+"\n"+t.Details, maxTaskText, "") }

func (t Task) forGoal() aggregates.Task {
	text := clip(paragraphs(strings.TrimSpace(t.Title+"\n"+t.Details), t.Remarks), maxTaskText, "\n\n[The rest is cut.]")
	section := strings.Join(t.Section, " > ")
	if section != "" {
		text += "\n\nListed under: " + section
	}
	key := events.TaskKey{
		Title:   digest(wordsOf(t.Title)),
		Section: digest(wordsOf(strings.Join(t.Section, "\n"))),
		Words:   digest(wordsOf(t.Title + "\n" + t.Details)),
	}
	if t.Fixed {
		key.Label = clip(t.Number, 64, "")
	}
	return aggregates.Task{TaskKey: key, Text: text, Priority: t.Priority, After: t.After, Closed: t.Closed}
}

func digest(text string) string { return string(events.DigestOf([]byte(text))[:12]) }

// clip cuts text to size bytes, which include the mark that says so.
func clip(text string, size int, mark string) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, size-len(mark))], "") + mark
}

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}
