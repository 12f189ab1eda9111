package tasklist

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

func readMarkdown(content string) (*List, error) {
	o, err := parseOutline(content)
	if err != nil {
		return nil, err
	}
	kind, parts := o.choose()
	if err := checkCount(len(parts)); err != nil {
		return nil, err
	}
	return o.list(kind, parts), nil
}

func (o *outline) list(kind Kind, parts []*part) *List {
	list := &List{Kind: kind, Whole: o.text(0, len(o.lines))}
	top := o.top()
	if top != nil && !slices.Contains(parts, top) {
		list.Title = top.title
	} else if kind == Prose {
		list.Title, _, _ = strings.Cut(strings.TrimLeft(string(o.source), "# \t\n"), "\n")
		list.untitled = !strings.HasPrefix(strings.TrimSpace(string(o.source)), "#")
	}
	optional, unticked := 0, 0
	var unclear []string
	for i, p := range parts {
		// A task ends where one that is nested in it starts.
		if i+1 < len(parts) {
			p.end = min(p.end, parts[i+1].first)
		}
		task := o.task(p, top)
		if task.Closed {
			unticked += len(openBox().FindAllString(task.Details, -1))
		}
		if p.box.optional && !task.Closed {
			task.Closed = true
			optional++
		}
		if p.box.unclear != "" && !task.Closed && !slices.Contains(unclear, p.box.unclear) {
			unclear = append(unclear, p.box.unclear)
		}
		list.Tasks = append(list.Tasks, task)
	}
	if optional > 0 {
		list.notef("optional tasks, marked [ ]*, are skipped (%d): take the star off to have one done", optional)
	}
	if unticked > 0 {
		list.notef("open checkboxes inside a finished task are skipped with it (%d)", unticked)
	}
	if len(unclear) > 0 {
		list.notef("tasks marked %s are taken as open: mark one [x] to skip it", strings.Join(unclear, " or "))
	}
	list.Around = o.around(parts)
	if kind == Headed {
		o.readIndex(list)
	}
	if left := len(openBox().FindAllString(list.Around, -1)); left > 0 && kind != Prose {
		list.notef("open checkboxes that are criteria, examples or outside the tasks are background only (%d)", left)
	}
	if kind != Prose && len(list.Whole) > 4<<10 && 10*len(list.Around) > 9*len(list.Whole) {
		list.notef("the tasks are under a tenth of its text: --plan works from all of it")
	}
	list.order()
	list.inheritPriorities()
	return list
}

var openBox = pattern(`(?m)^\s*[-*+] \[ \] \S`)

// top returns the heading that is the text's title, or nil.
func (o *outline) top() *part {
	if len(o.root.children) == 0 || o.root.children[0].level != 1 {
		return nil
	}
	return o.root.children[0]
}

func isBoxed(p *part) bool { return p.level == 0 && p.box.present && !pledge().MatchString(p.title) }

func headed(label func() *regexp.Regexp) func(*part) bool {
	return func(p *part) bool { return p.level > 0 && label().MatchString(p.title) }
}

// choose says which parts are the tasks. The surest sign is tried first.
func (o *outline) choose() (Kind, []*part) {
	boxes := o.root.find(isBoxed)
	tasks := o.root.find(func(p *part) bool { return p.level > 0 && hasRealBox(p) || headed(taskLabel)(p) })
	// A title such as "Task 12: Export" names the whole list.
	if len(tasks) == 1 && tasks[0] == o.top() {
		tasks = tasks[0].find(headed(taskLabel))
	}
	if len(tasks) > 1 || len(tasks) == 1 && len(boxes) == len(tasks[0].find(isBoxed)) && !tasks[0].box.ticked {
		return Headed, tasks
	}
	if slices.ContainsFunc(boxes, hasRealBox) {
		return Checklist, o.checklist(o.root)
	}
	numbered := func(p *part) bool {
		return headed(labelled)(p) && !partLabel().MatchString(p.title) && headed(taskSection)(p.parent)
	}
	for _, matches := range []func(*part) bool{headed(stepLabel), numbered, headed(partLabel)} {
		if tasks := o.root.find(matches); len(tasks) > 1 {
			return Headed, tasks
		}
	}
	bare := o.paragraphs == 0 && len(o.root.find(func(p *part) bool { return p.level > 0 })) == 0
	items := o.root.find(func(p *part) bool {
		return p.level == 0 && p.title != "" && !pledge().MatchString(p.title) && (bare || p.within(headed(taskSection)))
	})
	if len(items) > 0 {
		return Bullets, items
	}
	return Prose, nil
}

// hasRealBox tells a checkbox from a mere ✅, which prose has too.
func hasRealBox(p *part) bool { return p.box.present && (!p.box.emoji || !p.box.ticked) }

// checklist returns the outermost checkboxes, and those that are numbered below another, as 2.1 is below 2.
// One that only heads such tasks is their section.
func (o *outline) checklist(parent *part) (tasks []*part) {
	boxes := slices.DeleteFunc(parent.find(isBoxed), func(p *part) bool { return p.title == "" })
	var group *part
	for i, p := range boxes {
		if group != nil && numberedBelow(p, group) {
			p.parent = group
		} else {
			group = p
		}
		nested := p.find(isBoxed)
		hasNested := len(nested) > 0 && numberedBelow(nested[0], p)
		end := p.end
		if hasNested {
			end = nested[0].first
		}
		heads := hasNested || i+1 < len(boxes) && numberedBelow(boxes[i+1], p)
		if !heads || o.text(p.body, end) != "" {
			tasks = append(tasks, p)
		}
		if hasNested {
			tasks = append(tasks, o.checklist(p)...)
		}
	}
	return tasks
}

func numberedBelow(p, group *part) bool {
	number, _ := numberOf(p.title)
	above, _ := numberOf(group.title)
	return above != "" && strings.HasPrefix(number, above+".")
}

func (o *outline) task(p, top *part) Task {
	task := Task{Title: cmp.Or(p.title, "Task"), Details: o.text(p.body, p.end)}
	task.Number, task.Fixed = numberOf(p.title)
	task.Priority = priorityIn(task.start())
	for above := p.parent; above != o.root && above != top; above = above.parent {
		task.Section = slices.Insert(task.Section, 0, clip(above.title, maxTitle, "…"))
	}
	task.Closed = finished(p, task.Details)
	return task
}

func finished(p *part, details string) bool {
	title := labelled().ReplaceAllString(p.title, "")
	switch {
	case p.box.ticked || saidDone().MatchString(title) || saidDone().MatchString(p.title):
		return true
	case p.within(headed(doneSection)) && !p.box.present:
		return true
	case p.box.present:
		return false
	case ticked().MatchString(p.title) || ticked().MatchString(title):
		return true
	case statusDone().MatchString(statusLine().FindString(details)):
		return true
	}
	// A heading is finished when it has checkboxes, and all are ticked.
	open, done := p.countBoxes()
	return open == 0 && (done > 0 || p.within(markedDone))
}

func (p *part) countBoxes() (open, done int) {
	for _, child := range p.children {
		openBelow, doneBelow := child.countBoxes()
		open += openBelow
		done += doneBelow
		if hasRealBox(child) && child.box.ticked {
			done++
		} else if hasRealBox(child) {
			open++
		}
	}
	return open, done
}

// markedDone reports whether a section's heading says that all of it is finished.
func markedDone(p *part) bool {
	hasTick := p.box.ticked || ticked().MatchString(p.title)
	return p.level > 0 && (hasTick && partLabel().MatchString(p.title) || saidDone().MatchString(p.title))
}

// around returns the text without the tasks.
func (o *outline) around(tasks []*part) string {
	var pieces []string
	from := 0
	for _, p := range tasks {
		pieces = append(pieces, o.text(from, p.first))
		from = max(from, p.end)
	}
	return paragraphs(append(pieces, o.text(from, len(o.lines)))...)
}

// readIndex closes the headed tasks that are ticked in an overview, as by "- [x] Task 2".
func (o *outline) readIndex(list *List) {
	done := map[string]bool{}
	for line := range strings.Lines(list.Around) {
		mark, title := cutBox(bullet().ReplaceAllString(strings.TrimSpace(line), ""))
		if number, _ := numberOf(title); mark.ticked && number != "" && taskLabel().MatchString(title) {
			done[number] = true
		}
	}
	for i := range list.Tasks {
		list.Tasks[i].Closed = list.Tasks[i].Closed || done[list.Tasks[i].Number]
	}
}
