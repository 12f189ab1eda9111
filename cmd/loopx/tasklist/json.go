package tasklist

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

var startsAsJSON = pattern(`\A\s*(?://.*\s*)*(?:\{\s*(?:["'}]|//)|\[\s*(?:[{"]|\]\s*\z))`)

// The names that the common tools give to each field, in lower case and without _ and -.
var (
	listFields  = []string{"userstories", "stories", "tasks", "features", "todos", "items", "issues"}
	titleFields = []string{"title", "name", "summary", "subject", "task", "story", "content", "text", "description"}
	doneFields  = []string{"passes", "done", "completed", "complete", "checked", "passed", "status", "state"}
	afterFields = []string{"dependencies", "dependson", "blockedby", "after"}
	// remarkFields are where agents and people leave notes as they go.
	remarkFields = []string{"notes", "note", "comments", "completionnotes"}
	// firstFields lead a task's text, in this order. Other fields follow by name.
	firstFields = []string{"description", "details", "acceptancecriteria", "steps", "subtasks", "teststrategy"}
	bookFields  = []string{
		"id", "priority", "createdat", "updatedat", "completedat", "parentid", "parenttaskid", "metadata", "branchname",
		"complexity", "recommendedsubtasks", "expansionprompt", "activeform", "$schema",
	}
)

// object is a JSON object by its fields' plain names.
type object map[string]field

type field struct {
	name  string
	value any
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func objectOf(value any) object {
	fields, _ := value.(map[string]any)
	o := object{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		o[separators.Replace(strings.ToLower(name))] = field{name, fields[name]}
	}
	return o
}

// take removes fields, and returns the value of the first that is there.
func (o object) take(names ...string) (value any) {
	for _, name := range names {
		if value == nil {
			value = o[name].value
		}
		delete(o, name)
	}
	return value
}

// takeText removes and returns the first of the fields that has text.
func (o object) takeText(names ...string) string {
	for _, name := range names {
		if text := scalar(o[name].value); text != "" {
			delete(o, name)
			return text
		}
	}
	return ""
}

func (o object) takeList() (items []any, found bool) {
	for _, name := range listFields {
		if items, found := o[name].value.([]any); found {
			delete(o, name)
			return items, true
		}
	}
	return nil, false
}

// takeDone removes the fields that say how far a task is, and reports whether one says that it is closed.
func (o object) takeDone() (done bool) {
	for _, name := range doneFields {
		done = doneStatus().MatchString(scalar(o.take(name))) || done
	}
	return done
}

func scalar(value any) string {
	switch value := value.(type) {
	case string:
		return strings.TrimSpace(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(value)
	default:
		return ""
	}
}

func readJSON(content string) (*List, error) {
	var root any
	if err := json.Unmarshal([]byte(content), &root); err != nil {
		line := 1
		if syntax, found := errors.AsType[*json.SyntaxError](err); found {
			line += strings.Count(content[:max(0, syntax.Offset-1)], "\n")
		}
		return nil, fmt.Errorf("line %d is not valid JSON: %w", line, err)
	}
	if deeperThan(maxNesting, root) {
		return nil, fmt.Errorf("it is nested over %d deep: flatten it", maxNesting)
	}
	list := &List{Kind: Stories, Whole: content}
	top := objectOf(root)
	items, err := list.itemsOf(root, top)
	if err != nil {
		return nil, err
	}
	if err := checkCount(len(items)); err != nil {
		return nil, err
	}
	list.Around = top.text()
	list.Title, _, _ = strings.Cut(top.takeText("title", "description", "name", "project"), "\n")

	stories := make([]story, len(items))
	for i, item := range items {
		stories[i] = storyOf(item)
		if stories[i].Title == "" {
			return nil, fmt.Errorf(`task %d has no text: give it a "title"`, i+1)
		}
	}
	slices.SortStableFunc(stories, func(a, b story) int { return cmp.Compare(a.rank, b.rank) })
	var names [][]string
	for _, s := range stories {
		list.Tasks = append(list.Tasks, s.Task)
		names = append(names, s.after)
	}
	list.link(names)
	return list, nil
}

func deeperThan(depth int, value any) bool {
	children, _ := value.([]any)
	if fields, isObject := value.(map[string]any); isObject {
		children = slices.Collect(maps.Values(fields))
	}
	return depth < 0 || slices.ContainsFunc(children, func(child any) bool { return deeperThan(depth-1, child) })
}

// itemsOf finds the tasks at the top, or one level down, where Taskmaster has a list for each tag.
func (l *List) itemsOf(root any, top object) ([]any, error) {
	if items, isList := root.([]any); isList {
		return items, nil
	}
	if items, found := top.takeList(); found {
		return items, nil
	}
	tagged := map[string][]any{}
	for name, tag := range top {
		if items, found := objectOf(tag.value).takeList(); found {
			tagged[name] = items
			delete(top, name)
		}
	}
	tags := slices.Sorted(maps.Keys(tagged))
	switch {
	case len(tags) == 0:
		return nil, errors.New(`it has no list of tasks: give an array, or an object with "userStories" or "tasks"`)
	case len(tags) == 1:
		return tagged[tags[0]], nil
	case slices.Contains(tags, "master"):
		l.notef("of its %d lists only master is read: for another, pipe `jq .NAME` into --file -", len(tags))
		return tagged["master"], nil
	default:
		return nil, fmt.Errorf("it has several lists (%.200s): pipe `jq .NAME` into --file -", strings.Join(tags, ", "))
	}
}

type story struct {
	Task
	// rank is a priority that is a number. The lowest goes first.
	rank  float64
	after []string
}

func storyOf(item any) story {
	s := story{rank: math.Inf(1)}
	o := objectOf(item)
	s.Title = cmp.Or(scalar(item), o.takeText(titleFields...))
	s.Closed = o.takeDone()
	s.Number = scalar(o["id"].value)
	s.Fixed = s.Number != ""
	urgency := strings.ToLower(scalar(o["priority"].value))
	s.Priority = priorities[urgency]
	if rank, err := strconv.ParseFloat(urgency, 64); err == nil {
		s.rank = rank
	}
	after := o.take(afterFields...)
	names, isList := after.([]any)
	if !isList {
		names = []any{after}
	}
	for _, name := range names {
		s.after = append(s.after, scalar(name))
	}
	if remarks := textOf(o.take(remarkFields...)); remarks != "" {
		s.Remarks = "Notes: " + remarks
	}
	s.Details = o.text()
	return s
}

// text writes the fields that say something about the work.
func (o object) text() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(name string) bool {
		return slices.Contains(firstFields, name) || slices.Contains(bookFields, name)
	})
	var parts []string
	for _, name := range slices.Concat(firstFields, names) {
		text := textOf(o[name].value)
		switch {
		case text == "":
		case name == "description":
			parts = append(parts, text)
		default:
			parts = append(parts, o[name].name+":\n"+text)
		}
	}
	return strings.Join(parts, "\n")
}

func textOf(value any) string {
	items, isList := value.([]any)
	if _, isObject := value.(map[string]any); isObject {
		return objectOf(value).text()
	} else if !isList {
		return scalar(value)
	}
	var lines []string
	for _, item := range items {
		s := storyOf(item)
		mark := "- "
		if s.Closed {
			mark = "- [x] "
		}
		text := strings.TrimSpace(s.Title + "\n" + s.Details)
		if _, nested := item.([]any); nested {
			text = textOf(item)
		}
		if text != "" {
			lines = append(lines, mark+strings.ReplaceAll(text, "\n", "\n  "))
		}
	}
	return strings.Join(lines, "\n")
}
