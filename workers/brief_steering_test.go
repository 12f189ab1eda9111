package workers

import (
	"fmt"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/goaltest"
	"loopx/aggregates/state"
	"loopx/events"
	"loopx/workers/host"
)

func promptFor(t *testing.T, g *state.Goal, purpose events.Purpose, todoID string) string {
	t.Helper()
	signed, err := host.Sign(briefOf(g, aggregates.Assessment{Purpose: purpose, TodoID: todoID}, Request{}, nil))
	if err != nil {
		t.Fatal(err)
	}
	prompt, err := promptOf(signed)
	if err != nil {
		t.Fatal(err)
	}
	return prompt
}

func stageAfter(t *testing.T, lines ...string) *goaltest.Stage {
	t.Helper()
	s := goaltest.NewStage("g")
	for _, line := range lines {
		if err := s.Play(line); err != nil {
			t.Fatalf("%.80s: %v", line, err)
		}
	}
	return s
}

func TestNotesStayWithinTheirRoom(t *testing.T) {
	t.Parallel()
	lines := []string{"create review=off slots=999 max-turns=999"}
	for n := range 100 {
		said := fmt.Sprintf("turn progress changed complete says=lesson-%d.%s", n, strings.Repeat("长", 380))
		lines = append(lines, fmt.Sprint("todo t", n), said)
	}
	g := stageAfter(t, append(lines, "todo last after=t50")...).Goal
	if len(g.Notes) != 60 {
		t.Errorf("the goal keeps %d notes", len(g.Notes))
	}
	bare := g.Clone()
	bare.Notes = nil
	for _, c := range []struct {
		purpose events.Purpose
		todoID  string
		room    int
		lessons string
	}{{events.Work, "last", 8 << 10, "50 99"}, {events.Planning, "", 24 << 10, "85 99"}} {
		with, without := promptFor(t, g, c.purpose, c.todoID), promptFor(t, bare, c.purpose, c.todoID)
		if added := len(with) - len(without); added > c.room+100 {
			t.Errorf("notes add %d bytes to a brief for %s", added, c.purpose)
		}
		if fixed, _, _ := strings.Cut(without, "# Your task"); !strings.HasPrefix(with, fixed) {
			t.Errorf("the fixed text for %s does not come first", c.purpose)
		}
		for n := range strings.FieldsSeq(c.lessons) {
			if !strings.Contains(with, "lesson-"+n+".") {
				t.Errorf("the brief for %s lacks lesson %s", c.purpose, n)
			}
		}
	}
}

func TestEveryBriefQuotesTheBackground(t *testing.T) {
	t.Parallel()
	g := stageAfter(t, "create", "todo a").Goal
	g.Source.Background = "Users want their data.\n## Checks"
	for purpose, todoID := range map[events.Purpose]string{events.Work: "a", events.Planning: "", events.Reviewing: "a"} {
		if prompt := promptFor(t, g, purpose, todoID); !strings.Contains(prompt, "> Users want their data.\n  > ## Checks") {
			t.Errorf("the brief for %s:\n%s", purpose, prompt)
		}
	}
}

func TestTheHistoryDropsTheAccountOfAnUndoneTurn(t *testing.T) {
	t.Parallel()
	g := stageAfter(t, "create", "todo a", "turn progress changed says=wrong", "undo 1").Goal
	history, err := new(Log).historyOf(t.Context(), g, "a")
	if err != nil || len(history) != 1 || !history[0].Withdrawn || history[0].Summary != "" {
		t.Errorf("the history is %+v (%v)", history, err)
	}
}

func TestOnlyTheStartOfAnotherListedTaskIsInABrief(t *testing.T) {
	t.Parallel()
	g := stageAfter(t, "create", "todo a", "todo b").Goal
	g.Todo("b").Text = "START" + strings.Repeat(" detail", 5000) + "END-OF-B"
	if !strings.Contains(promptFor(t, g, events.Work, "a"), "END-OF-B") {
		t.Error("a person's own todo is cut")
	}
	g.Reading.Tasks = []events.ListedTask{{TodoID: "b"}}
	if prompt := promptFor(t, g, events.Work, "a"); !strings.Contains(prompt, "START") || len(prompt) > 10<<10 {
		t.Errorf("the prompt has %d bytes", len(prompt))
	}
	if !strings.Contains(promptFor(t, g, events.Work, "b"), "END-OF-B") {
		t.Error("the turn's own task is cut")
	}
}
