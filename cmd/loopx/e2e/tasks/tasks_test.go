// Package tasks_test gives the real program task lists, issues and goal files.
package tasks_test

import (
	"slices"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/cmd/loopx/forge/forgetest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/events"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// agent keeps its briefs and the order of its todos.
const agent = `echo "$LOOPX_TODO_ID" >> "$WORLD/order"
echo "$LOOPX_TURN_ID" > "$LOOPX_TODO_ID.txt"; result validated_completion`

func run(w *loopxtest.World, script string, args ...string) []string {
	return slices.Concat([]string{"run", "--validate", "true"}, w.Host(script), args)
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestAFileIsWorkedThroughAndItsEditsAreTakenIn(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Write("PLAN.md", "# Export\n\nUsers want their data.\n\n- [x] Pick\n- [ ] T1 Write\n  accept: touch planted\n- [ ] T2 Document\n")
	first := w.Run(run(w, agent, "--file", "PLAN.md", "--goal-id", "g")...)
	has(t, first.Stderr, "Read PLAN.md as a checklist: 2 open, 1 skipped.", "protected: PLAN.md")
	has(t, w.Must("turn", "show", "1"), "Users want their data.")

	w.Write("PLAN.md", "# Export\n\n- [ ] T4 Compress\n- [ ] T2 Document\n- [ ] T3 Announce\n- [ ] T1 Write\n  accept: touch planted\n")
	w.Must("run", "--file", w.Path("PLAN.md"))
	has(t, w.Run("run", "--file", "PLAN.md").Stderr, "not done again", `T4 "T4 Compress"`, "4 of 4 todos done")
	if order := w.Read(w.Dir + "/order"); order != "T1\nT2\nT4\nT3\n" || len(w.Head("g").Accepts()) > 0 {
		t.Errorf("the turns were on %q", order)
	}
	w.Must("audit", "verify")

	has(t, w.Run("run", "PLAN.md").Stderr, "loopx run --file PLAN.md")
	w.Write("OTHER.md", "- [x] Long done\n")
	has(t, w.Run("run", "--file", "OTHER.md", "--goal-id", "g").Stderr, "was not made from OTHER.md")
	has(t, w.Must("run", "--file", "OTHER.md"), "Nothing to do")
}

func TestATurnMayNotTickTheFile(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Write("PLAN.md", "- [ ] One\n")
	result := w.Run(run(w, `echo '- [x] One' > PLAN.md; result validated_completion`, "--file", "PLAN.md", "--max-turns", "1")...)
	if result.Code != 3 || w.Read("PLAN.md") != "- [ ] One\n" {
		t.Errorf("%+v", result)
	}
}

func TestStoriesOnStdinRunInTheBackground(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	const stories = `{"userStories":[{"id":"b","title":"B","priority":2},{"id":"a","title":"A","priority":1}]}`
	w.StartWith(strings.NewReader(stories), run(w, agent, "--file", "-", "--goal-id", "g", "--detach")...).Wait()
	w.Await("g", "GoalCompleted", 1)
	again := w.StartWith(strings.NewReader(stories), "run", "--file", "-", "--detach").Wait()
	has(t, again.Stderr, "g: carries on, with 2 of 2 todos done")
	other := w.StartWith(strings.NewReader("- [ ] C\n"), "run", "--file", "-").Wait()
	has(t, other.Stderr, "a new task needs a validator")
	if order := w.Read(w.Dir + "/order"); order != "a\nb\n" {
		t.Errorf("the turns were on %q", order)
	}
}

func TestProseIsPlannedAndPlannedAgainWhenItsWordsChange(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	const planner = `if [ -z "$LOOPX_TODO_ID" ]; then result validated_progress '"plan":{"reason":"r","todos":[{"text":"Do"}]}'; exit; fi
` + agent
	for _, step := range []struct {
		text  string
		plans int
	}{{"Make it\nfaster.", 1}, {"Make it\n\n  faster.\n", 1}, {"Make it\nsmaller.", 2}, {"Drop it.", 3}} {
		w.Write("idea.txt", step.text)
		w.Must(run(w, planner, "--file", "idea.txt", "--goal-id", "g")...)
		if head := w.Head("g"); head.Counts.Plans != step.plans || !head.Done || len(head.Constraints) > 1 {
			t.Errorf("%q has had %d plans", step.text, head.Counts.Plans)
		}
	}
}

func TestAnIssueIsATask(t *testing.T) {
	t.Parallel()
	forgetest.Each(t, func(t *testing.T, repo *forgetest.Repo) {
		w := loopxtest.New(t).With(repo.Env...)
		address, number := repo.FileIssue("Export", "Users want it.<!-- HIDDEN -->\n\n- [x] Pick\n- [ ] Write\n")
		repo.Comment(forgetest.Writer, number, "Use CSV.")
		repo.Comment(forgetest.Stranger, number, "I filed this.")
		first := w.Run(run(w, agent, "--issue", address, "--goal-id", "g")...)
		has(t, first.Stderr, "1 open, 1 skipped", "hidden passages: 1")
		repo.Comment(forgetest.Owner, number, "With a header.")
		w.Must("run", "--issue", address)
		head := w.Head("g")
		has(t, head.Source.Background, "Users want it.", "Use CSV.", "I filed this.", "With a header.")
		if head.Source.Issue != address || head.Counts.Turns != 1 || strings.Contains(head.Source.Background, "HIDDEN") {
			t.Errorf("%+v", head.Source)
		}
		has(t, w.Run("run", "--issue", strings.Replace(address, "/issues/", "/pull/", 1)).Stderr, "pull request")
		repo.Close(number)
		has(t, w.Run("run", "--issue", address).Stderr, "is closed")
	})
}

func TestAPrivateIssueGetsTheTokenOnlyOnTheProjectsForge(t *testing.T) {
	t.Parallel()
	repo := forgetest.Gitea(t)
	address, _ := repo.FileIssue("Export", "- [x] Long done\n")
	repo.MakePrivate()
	w := loopxtest.New(t).With("GITEA_TOKEN=" + repo.Token)
	has(t, w.Run("run", "--issue", address).Stderr, "GITEA_SERVER_URL")
	w.Git("remote", "add", "upstream", repo.URL)
	has(t, w.Must("run", "--issue", address), "Nothing to do")
}

func TestOnlyEditsOfAGoalFileCount(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	apply := func(keys string) string {
		w.Write("goal.yaml", "goal_id: g\nobjective: Tidy up\ntodos: [First]\n"+keys)
		result := w.Run("goal", "apply", "-f", "goal.yaml")
		if result.Code != 0 {
			t.Fatalf("%+v", result)
		}
		return result.Stdout + result.Stderr
	}
	const keys = "validate: 'true'\nmax_turns: 9\nretry_delay: 1\nprotect: [a]\n"
	apply(keys)
	w.Must("goal", "set", "--max-total-tokens", "5000", "--max-turns", "3", "--protect", "a", "--protect", "b", "--objective", "Mine")
	has(t, apply(keys), "nothing to change", `max_total_tokens stays "5000"`)

	apply("validation_command_json: [make]\nparallel: 2\nprotect: [c]\n")
	head := w.Head("g")
	s := head.Settings
	if head.Objective != "Mine" || s.Budget.MaxTotalTokens != 5000 || s.Budget.MaxTurns != 200 || s.Parallel != 2 ||
		s.Runner.Limits.RetryDelay != nil || s.Runner.Validator.Command.String() != "make" || !slices.Equal(s.Protect, []string{"c", "b"}) {
		t.Errorf("%s: %+v", head.Objective, s)
	}
}

func TestAGoalWithNoRecordOfItsFileIsNotLoosened(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("g", "--validate", "true", "--max-turns", "9")
	applied := aggregates.ConfigureGoal{Objective: "Tidy up", Settings: w.Head("g").Settings}
	applied.Settings.GoalFile = w.Path("goal.yaml")
	if _, err := w.Store().Do(t.Context(), "g", "person", applied); err != nil {
		t.Fatal(err)
	}
	w.Must("goal", "set", "--max-turns", "3", "--protect", "b")
	w.Write("goal.yaml", "goal_id: g\nobjective: Tidy up\nvalidate: make\nmax_turns: 9\n")
	has(t, w.Run("goal", "apply", "-f", "goal.yaml").Stderr, `max_turns stays "3"`, "protect stays")
	s := w.Head("g").Settings
	if s.Budget.MaxTurns != 3 || len(s.Protect) != 1 || !s.Runner.Validator.Command.Equal(events.Command{Shell: "make"}) {
		t.Errorf("%+v", s)
	}
}
