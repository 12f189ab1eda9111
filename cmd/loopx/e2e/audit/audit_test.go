// Package audit_test drives replay, why and audit through the real program.
package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"loopx/aggregates/goaltest"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/loopxtest"
	"loopx/cmd/loopx/operator"
	"loopx/events"
	"loopx/projections"
	"loopx/replay"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// counter is a host that adds a line to count.txt and claims its todo. Its validator refuses the first line alone.
const (
	counter = `echo line >> count.txt; result validated_progress '"summary":"Added a line.","todo_complete":true'`
	enough  = `n=$(wc -l < count.txt); echo "lines: $((n))"; test $n -ge 2`
)

// worked returns a world whose goal g has had a refused turn, then an accepted one, and has a second todo open.
func worked(t *testing.T, flags ...string) *loopxtest.World {
	t.Parallel()
	w := loopxtest.New(t)
	w.Write(".gitignore", "*.log\n")
	w.Write("debug.log", "ignored\n")
	w.Commit("Ignore logs")
	w.Goal("g", append(append(w.Host(counter), "--validate", enough), flags...)...)
	w.Must("todo", "add", "--text", "The second todo", "--after", "todo-1")
	w.Run("turn", "run-once", "--execute")
	w.Must("turn", "run-once", "--execute")
	return w
}

// says runs loopx, and wants an exit status and some parts of its output, in order.
func says(w *loopxtest.World, status int, args string, parts ...string) {
	w.T.Helper()
	result := w.Run(strings.Fields(args)...)
	rest := result.Stderr + result.Stdout
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found || result.Code != status {
			w.T.Fatalf(
				"loopx %s: want status %d and %q, got %d:\n%s%s",
				args,
				status,
				part,
				result.Code,
				result.Stderr,
				result.Stdout,
			)
		}
	}
}

func exportOf(w *loopxtest.World, flags ...string) string {
	file := filepath.Join(w.T.TempDir(), "goal.tar")
	w.Must(append([]string{"audit", "export", "--output", file}, flags...)...)
	return file
}

type replayed struct {
	OK       bool               `json:"ok"`
	Timeline []replay.Citation  `json:"timeline"`
	State    projections.Status `json:"state"`
}

func TestReplayAndWhy(t *testing.T) {
	w := worked(t)
	says(
		w,
		0,
		"replay",
		"GoalCreated",
		"g-turn-1",
		"validation failed",
		"g-turn-2",
		"QuotaDebited",
		"State at version 22 of 22",
		"1/2 todos",
	)
	now := loopxtest.JSON[replayed](w, "replay")
	if status := loopxtest.JSON[projections.Status](
		w,
		"status",
	); !now.OK || len(now.Timeline) != 22 ||
		!reflect.DeepEqual(now.State, status) {
		t.Errorf("replay gives %+v\nand status %+v", now, status)
	}
	if then := loopxtest.JSON[replayed](
		w,
		"replay",
		"--at",
		"19",
		"--no-timeline",
	); then.State.Version != 17 || then.State.TodosDone != 0 ||
		then.State.Quota.ReservedSlots != 1 {
		t.Errorf("inside the last decision: %+v", then)
	}
	says(w, 0, "replay --at 19", "so this is version 17")
	says(w, 1, "replay --at 23", "its last is 22")
	says(w, 1, "replay --at 2001-01-01 --format json", `"ok": false`, "did not exist yet")
	says(w, 2, "replay --at soon", "neither a version nor a time")

	says(
		w,
		0,
		"why todo-1",
		"todo-1 is done",
		"validation passed",
		"Added a line.",
		"repair of todo-1",
		"ended as refused",
		"The todo",
		"by tester",
	)
	says(
		w,
		0,
		"why --todo-id todo-2 --at 14",
		"At version 14",
		"was blocked: it comes after todo-1",
		"todo-1 is running",
		"repair of todo-1",
	)
	says(w, 1, "why todo-2 --at 2", "had not been added")
	w.Must("goal", "pause", "--reason", "lunch")
	says(w, 0, "why", "goal g is paused", "lunch", "by tester", "loopx goal resume")
}

func TestDeletingTheCachesChangesNoAnswer(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	goaltest.Long(t, "long", 1500).Save(w.Store().Bus)
	answers := func() (all string) {
		for _, args := range []string{"goal list", "status --goal-id long", "turn list --goal-id long --last 20", "evidence --goal-id long", "why --goal-id long --at 900"} {
			all += w.Must(append(strings.Fields(args), "--format", "json")...)
		}
		return all
	}
	cold, cache := answers(), store.CacheRoot(w.Home)
	stale := filepath.Join(cache, "stale")
	w.Write(stale, "left by an earlier build")
	if answers() != cold {
		t.Error("the caches change an answer")
	}
	says(w, 0, "audit rebuild", "Rebuilt 1 goal from 1,50")
	if rebuilt, _ := filepath.Glob(filepath.Join(cache, "*", "*")); len(rebuilt) < 2 || w.Read(stale) != "" {
		t.Errorf("the caches now hold %q", rebuilt)
	}
	if answers() != cold {
		t.Error("the rebuilt caches change an answer")
	}
}

func TestNewerAndForgedEvents(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	h := goaltest.Long(t, "g", 10)
	h.Forge("", &events.QuotaDebited{Slots: 1})
	h.Save(w.Store().Bus)
	says(w, 1, "audit verify --goal-id g", "does not verify", fmt.Sprint("first bad event: ", h.Goal.Version))
	says(w, 0, "replay --goal-id g", "not applied:", "breaks a rule")

	h.Forge("", &events.GoalPaused{}, func(e *events.Event) { e.Type = "GoalTeleported" })
	h.Save(w.Store().Bus)
	for _, command := range []string{"replay", "why", "audit verify", "status", "audit export --output unused.tar"} {
		says(w, 1, command+" --goal-id g", "GoalTeleported", "upgrade loopx")
	}
}

func TestAnIsolatedGoalMovesToAnotherBus(t *testing.T) {
	w := worked(t, "--isolated")
	w.Must("goal", "pull")
	anchor := w.Git("log", "-1", "--format=%(trailers:key=Loopx-Log-Hash,valueonly)", "loopx/g")
	file := exportOf(w)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the export: %v, %v", info, err)
	}
	loopxtest.StopBus(w.Home)

	other := loopxtest.New(t)
	says(other, 0, "audit verify --file "+file, "verified", "without --head")
	says(other, 0, "audit verify --file "+file+" --head "+anchor, "verified", "the log is whole that far")
	says(other, 1, "audit verify --file "+file+" --head 0123456789abcdef", "no event has the hash")
	says(other, 0, "audit recheck 2 --yes --file "+file, "same verdict")
	if _, err := os.Stat(other.Home); err == nil {
		t.Error("checking a file made a home for a bus")
	}

	says(other, 0, "audit import --file "+file, "started nothing")
	says(other, 0, "audit import --file "+file, "nothing was changed")
	if head := other.Head("g"); head.Started || head.Counts.Turns != 2 {
		t.Errorf("after the import: %+v", head.Goal)
	}
	other.Must("run", "--goal-id", "g")
	says(other, 0, "goal diff --goal-id g", "+line\n+line\n+line\n")
	says(other, 0, "audit verify --goal-id g --head "+anchor, "verified")
	says(other, 1, "audit recheck g-turn-3", enough, "nothing was run")
	says(other, 0, "audit recheck g-turn-1 --yes", "same verdict", "then failed")
}

func TestKeptWorkTravels(t *testing.T) {
	t.Parallel()
	w, other := loopxtest.New(t), loopxtest.New(t)
	w.Goal("g", append(w.Host(counter), "--validate", enough, "--isolated")...)
	w.Run("turn", "run-once", "--execute")
	other.Must("audit", "import", "--file", exportOf(w))
	// The repair passes only on top of the line that was refused.
	other.Must("turn", "run-once", "--execute", "--goal-id", "g")
	if !other.Head("g").Done {
		t.Error("the goal is not done")
	}
}

func TestADefaultModeGoalMovesWithItsTrees(t *testing.T) {
	w := worked(t)
	other := loopxtest.New(t)
	other.Must("audit", "import", "--file", exportOf(w))
	bare, withTrees := exportOf(w), exportOf(w, "--with-trees")
	other.Write("count.txt", w.Read("count.txt"))
	if strings.Contains(w.Read(bare), "loopx-pack-1") || strings.Contains(w.Read(withTrees), "copies.json") {
		t.Error("the bare export holds a tree, or the other holds proofs")
	}

	says(other, 1, "audit recheck g-turn-1 --yes", "without --with-trees")
	says(other, 1, "audit recheck --yes --file "+bare, "without --with-trees")
	says(other, 0, "audit import --file "+withTrees, "now has the rest")
	says(other, 0, "audit import --file "+withTrees, "nothing was changed")
	says(other, 0, "audit recheck g-turn-1 --yes", "same verdict", "then failed")

	other.Must("goal", "set", "--goal-id", "g", "--project", ".")
	other.Must("run", "--goal-id", "g")
	says(other, 0, "audit verify --goal-id g", "verified")
	// Its next export has the trees of both machines.
	both := exportOf(other, "--goal-id", "g", "--with-trees")
	for _, turn := range []string{"2", "3"} {
		says(loopxtest.New(t), 0, "audit recheck "+turn+" --yes --file "+both, "same verdict", "then passed")
	}
}

func TestRecheckFindsAVerdictThatTheTreeDoesNotEarn(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Write(".gitignore", "node_modules/\n")
	w.Write("node_modules/dependency", "")
	const validate = `grep -q "Added a line" && test -z "$DEPLOY_TOKEN" && test -f node_modules/dependency && touch ran`
	w.Must(
		append(
			[]string{"goal", "create", "--goal-id", "g", "--objective", "Count", "--validate", validate},
			w.Host(counter)...)...)
	w.Must("todo", "add", "--text", "Count", "--accept", "test -f count.txt")
	w.Must("run")
	says(w, 0, "audit recheck", "same verdict", "now passed")
	says(w, 0, "audit recheck --yes --file "+exportOf(w, "--with-trees"), "same verdict", "now passed")
	for _, name := range []string{"ran", "count.txt", "node_modules"} {
		if err := os.RemoveAll(w.Path(name)); err != nil {
			t.Fatal(err)
		}
	}

	says(w, 1, "audit recheck", "different verdict", "then passed", "now failed", "--setup")
	result := loopxtest.JSON[operator.Rechecked](
		w.With("DEPLOY_TOKEN=0123456789abcdef"),
		"audit",
		"recheck",
		"--setup",
		"mkdir node_modules && touch node_modules/dependency",
	)
	if !result.Same || len(result.Checks) != 2 {
		t.Errorf("with --setup: %+v", result)
	}
	if _, err := os.Stat(w.Path("ran")); err == nil {
		t.Error("the recheck ran in the project")
	}
}

func TestASecretThatATurnWroteIsNotExported(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t).With("DEPLOY_TOKEN=tok-0123456789abcdef")
	const leaksOnce = `test -z "$LEAK" || echo "$DEPLOY_TOKEN" > leak.txt; `
	const clean = "! grep -rq tok-0 --exclude-dir=.git ."
	w.Goal("g", append(w.Host(leaksOnce+counter), "--env", "DEPLOY_TOKEN", "--validate", clean)...)
	w.With("LEAK=1").Run("turn", "run-once", "--execute")
	w.Must("turn", "run-once", "--execute")
	file := exportOf(w, "--with-trees")
	if strings.Contains(w.Read(file), "tok-0123456789abcdef") {
		t.Error("the export holds the secret")
	}
	// The packs are compressed, so the validator looks in them.
	says(loopxtest.New(t), 0, "audit recheck --yes --file "+file, "same verdict", "now passed")
}

func TestTreesAfterAPurgedDiffAreNotExported(t *testing.T) {
	w := worked(t)
	w.Must("audit", "purge", loopxtest.Payloads[*events.ResultParsed](w, "g")[0].Change.Diff.Short())
	file := filepath.Join(w.Dir, "goal.tar")
	says(w, 0, "audit export --with-trees --output "+file, "may hold a secret")
	if strings.Contains(w.Read(file), "loopx-pack-1") {
		t.Error("the export holds a tree")
	}
}

func TestPurge(t *testing.T) {
	w := worked(t, "--isolated")
	output := loopxtest.Payloads[*events.Validated](w, "g")[0].Run.Output
	says(
		w,
		0,
		"audit purge "+output.Short()+" --reason secret",
		"Erased",
		"the output of g-turn-1",
		"the envelope of g-turn-2",
	)
	says(w, 0, "audit purge "+output.Short(), "gone already")
	says(w, 0, "audit verify", "verified", "purged "+output.Short()+"  secret")
	says(w, 0, "audit verify --file "+exportOf(w, "--with-trees"), "verified", "purged")
	says(w, 1, "audit purge "+w.Head("g").Origin.Pack.Short(), "cannot go on without the tree")
	says(w, 2, "audit purge xyz", "hex digits")
	w.Must("run")
}
