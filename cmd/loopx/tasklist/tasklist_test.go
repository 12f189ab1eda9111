package tasklist

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"loopx/events"
)

// A sample's tasks are written as "title", with "x " before one that is skipped, and its priority and the
// positions that it waits for after it.
var samples = map[string]struct {
	text  string
	kind  Kind
	tasks string
}{
	"checklist": {"# Export\n\nUsers want it.\n\n## Now\n- [x] Format\n- [ ] Writer\n  It streams.\n  - [x] Rows\n  - [ ] Header\n* [ ] Manual\n\n```\n- [ ] fenced\n```\n\n> - [ ] quoted\n\n<!--\n- [ ] hidden\n-->\n",
		Checklist, "x Format|Writer|Manual"},
	"front matter":       {"---\ntitle: x\nlist:\n- [ ] no\n---\n- [ ] Yes\n", Checklist, "Yes"},
	"a rule at the top":  {"---\n- [ ] One\n---\n- [ ] Two\n", Checklist, "One|Two"},
	"loose boxes":        {"[ ] One\n[x] Two\n-[ ] Three\n- [] Four\n☐ Five\n☑ Six\n1. [X] Seven\n", Checklist, "One|x Two|Three|Four|Five|x Six|x Seven"},
	"marks":              {"- [ ] ~~A~~\n- [ ] B (done)\n- [✓] C\n- ✅ D\n- [ ] E - DONE\n- [ ]* F\n- [-] G\n- [ ] *H*\n", Checklist, "x ~~A~~|x B (done)|x C|x D|x E - DONE|x F|G|*H*"},
	"words are no marks": {"- [ ] ~~Old~~ new way\n- [ ] States (done, open)\n- [ ] Add column DONE\n- [ ] Show (closed) sockets\n- [x](https://x.example) link\n", Checklist, "~~Old~~ new way|States (done, open)|Add column DONE|Show (closed) sockets"},
	"criteria":           {"- [ ] Work\n\n## Acceptance criteria\n- [ ] Fast\n\n## More\n**Definition of done:**\n- [ ] Tested\n\n## Out of scope\n- [ ] Mobile\n", Checklist, "Work"},
	"only criteria":      {"# Login\nWe need one.\n## Acceptance Criteria\n- [ ] It works\n", Prose, ""},
	"numbered groups":    {"- [ ] 1. Group\n- [x] 1.1 A\n- [ ] 1.2 B\n- [ ] 2. Own work\n  - detail\n  - [ ] 2.1 C\n  - [ ] 2.2 D\n    - _Depends: 1_\n", Checklist, "x 1.1 A|1.2 B|2. Own work|2.1 C|2.2 D [1]"},
	"ids":                {"## Setup\n- [ ] T001 A\n## Story (Priority: P1)\n- [ ] T002 [P] B\n- [ ] T003 C (depends on T001, T002)\n", Checklist, "T001 A|T002 [P] B|T003 C (depends on T001, T002) [0 1]"},
	"priorities":         {"## Low Priority\n- [ ] A\n## High priority\n- [ ] B\n- [ ] C (P0)\n## Completed\n- [x] D\n", Checklist, "A P3|B P1|C (P0) P0|x D"},
	"headed":             {"# Plan\n### Task 1: A\n- [x] Step 1\n### Task 2: B\n- [x] Step 1\n- [ ] Step 2\n```\n### Task 9: fenced\n```\n### Task 3: C ✅\n### Task 4: D\n**Status:** Done\n### Task 5: E\nStatus: not done\n## Last\n- [ ] All green\n", Headed, "x Task 1: A|Task 2: B|x Task 3: C ✅|x Task 4: D|Task 5: E [1]"},
	"an overview":        {"- [x] Task 1\n- [ ] Task 2\n## Task 1: A\n## Task 2: B\n", Headed, "x Task 1: A|Task 2: B"},
	"headed, with needs": {"## US-1: A\n## US-2: B\nDepends on: US-3\n## US-3: C\n", Headed, "US-1: A|US-2: B [2]|US-3: C"},
	"a title is no task": {"# Task 12: Export\n- [ ] A\n- [ ] B\n", Checklist, "A|B"},
	"other languages":    {"## 任务1：导出（已完成）\n## Aufgabe 2: Import\n## Задача 3. Тесты\n", Headed, "x 任务1：导出（已完成）|Aufgabe 2: Import|Задача 3. Тесты [1]"},
	"phases":             {"# Roadmap\n## Phase 1: A ✅\n- a\n## Phase 2: B\n- b\n", Headed, "x Phase 1: A ✅|Phase 2: B"},
	"bullets":            {"# TODO\n- A\n  - detail\n- ~~B~~\n## Done\n- C\n", Bullets, "A|x ~~B~~|x C"},
	"a bare list":        {"1. A\n2. B\n", Bullets, "A|B"},
	"a specification":    {"# Shop\n## 1. Goals\n- Fast\n- ✅ Cheap\n## 2. Users\n- Many\n", Prose, ""},
	"stories":            {`{"userStories":[{"id":"b","title":"B","priority":2},{"id":"a","title":"A","priority":1,"passes":true},{"title":"C","priority":1,"passes":false}]}`, Stories, "x A|C|B"},
	"tagged":             {`{"master":{"tasks":[{"id":1,"title":"A","status":"in-progress","priority":"low"},{"id":2,"title":"B","dependencies":["1"]},{"id":3,"title":"C","status":"cancelled"}]},"other":{"tasks":["D"]}}`, Stories, "A P3|B [0]|x C"},
	"fenced JSON":        {"```json\n[\"A\"]\n```\n", Stories, "A"},
	"an array":           {`["A", {"description":"B","steps":["open it"],"done":true}]`, Stories, "A|x B"},
}

func read(t *testing.T, text string) *List {
	t.Helper()
	list, err := Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func summary(list *List) string {
	var tasks []string
	for _, task := range list.Tasks {
		line := strings.TrimSpace(task.Title + " " + string(task.Priority))
		if task.Closed {
			line = "x " + line
		}
		if len(task.After) > 0 {
			line += fmt.Sprint(" ", task.After)
		}
		tasks = append(tasks, line)
	}
	return strings.Join(tasks, "|")
}

func TestListsAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	for name, sample := range samples {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample.text)
		for _, text := range []string{sample.text, "\ufeff" + strings.ReplaceAll(sample.text, "\n", "\r\n"), wide} {
			if list := read(t, text); list.Kind != sample.kind || summary(list) != sample.tasks {
				t.Errorf("%s is read as %s: %s", name, list.Kind, summary(list))
			}
		}
	}
}

func TestTheTextAroundIsBackground(t *testing.T) {
	t.Parallel()
	source := events.Source{File: "PLAN.md"}
	got, cut := read(t, samples["checklist"].text).Command(source, false)
	if want := "Writer\nIt streams.\n- [x] Rows\n- [ ] Header\n\nListed under: Now"; got.Tasks[1].Text != want || cut {
		t.Errorf("the task is %q", got.Tasks[1].Text)
	}
	if got.Title != "Export" || !strings.Contains(got.Background, "Users want it.") || strings.Contains(got.Background, "Writer") {
		t.Errorf("%+v", got)
	}
	got, cut = read(t, strings.Repeat("é", MaxBackground)+"\n- [ ] A").Command(source, false)
	if !cut || len(got.Background) > MaxBackground || !strings.HasSuffix(got.Background, "read it in PLAN.md.]") {
		t.Errorf("a long background ends in %q", got.Background[len(got.Background)-50:])
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		" \n":                                    "empty",
		"- [ ] caf\xe9":                          "UTF-8",
		"{\n\"tasks\": [,]}":                     "line 2 is not valid JSON",
		"// note\n[\"A\"]":                       "line 1 is not valid JSON",
		`{"name": "x"}`:                          "no list of tasks",
		`{"a":{"tasks":[]},"b":{"tasks":[]}}`:    "several lists (a, b)",
		`[{"id": 1}]`:                            "task 1 has no text",
		"goal_id: g\nobjective: x\n":             "goal apply",
		strings.Repeat("x", maxBytes+1):          "over 2 MiB",
		strings.Repeat("x\n", maxLines+1):        "the limit is 50000",
		strings.Repeat("- [ ] x\n", 901):         "901 open tasks",
		strings.Repeat("> - ", maxNesting) + "x": "nested over 32",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func TestAnIssueIsOnlyWhatItsPageShows(t *testing.T) {
	t.Parallel()
	body := "Fix it<!-- EVIL --> now.\u200b\U000e0045\n\n<!--\n- [ ] EVIL\n-->\n\n[//]: # (EVIL)\n\n![EVIL](a.png) <img alt=\"EVIL\" src=\"b.png\">\n\n" +
		"a <!-- ` --> <!-- EVIL --> `\n\nKeep `<!-- this -->` and می\u200cخواهم.\n\n- [ ] I have searched the issues\n\n<!-- EVIL"
	list, err := ReadIssue("A\u202e bug", body, []Comment{{"wendy", "Use CSV. <!-- EVIL -->"}})
	if err != nil {
		t.Fatal(err)
	}
	if list.Kind != Single || list.Title != "A bug" || len(list.Notes) != 1 || list.Around != "wendy commented:\nUse CSV." {
		t.Errorf("%+v", list)
	}
	for _, kept := range []string{"Fix it now.\n", "`<!-- this -->`", "می\u200cخواهم", `<img src="b.png">`} {
		if !strings.Contains(list.Tasks[0].Details, kept) || strings.Contains(list.Whole, "EVIL") {
			t.Errorf("looking for %q: %q", kept, list.Whole)
		}
	}
}

func TestOnlyTagsLoseTheirAttributes(t *testing.T) {
	t.Parallel()
	const code = "let name = \"x\"; if a < b && c = 'd'"
	list, err := ReadIssue("A bug", "<pre title=EVIL lang='EVIL > EVIL'>\n"+code+"\n</pre>\n\n<a href=x.html id=EVIL>it</a>", nil)
	if want := "<pre>\n" + code + "\n</pre>\n\n<a href=x.html>it</a>"; err != nil || list.Whole != want {
		t.Errorf("%+v (%v)", list, err)
	}
}

func TestOpenStepsOfASkippedTaskAreNoted(t *testing.T) {
	t.Parallel()
	notes := read(t, "- [x] A\n  - [x] a\n  - [ ] b\n- [ ] B\n  - [ ] c\n").Notes
	if len(notes) != 1 || !strings.Contains(notes[0], "skipped with it (1)") {
		t.Errorf("%q", notes)
	}
}

func FuzzRead(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := Read(strings.NewReader(text))
		issue, _ := ReadIssue("Title", strings.ToValidUTF8(text, ""), nil)
		for _, list := range []*List{file, issue} {
			if list == nil {
				continue
			}
			got, _ := list.Command(events.Source{File: "f"}, false)
			if strings.TrimSpace(got.Title) == "" || len(got.Background) > MaxBackground {
				t.Errorf("%+v", got)
			}
			for _, task := range got.Tasks {
				if strings.TrimSpace(task.Text) == "" || !utf8.ValidString(task.Text) {
					t.Errorf("%+v", task)
				}
			}
		}
	})
}
