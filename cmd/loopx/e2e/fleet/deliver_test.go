package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"loopx/events"
)

func TestPullWritesACommitPerAcceptedTurnAndThenFastForwards(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a b", `echo >$todo; [ $LOOPX_TURN_ID = g-turn-1 ] || echo >ok`, "--validate", "test -e ok")
	f.finish()
	var want []string
	for _, e := range f.log("g") {
		if moved, is := e.Data.(*events.HeadMoved); is {
			want = append(
				want,
				fmt.Sprintf("%s\nLoopx-Goal: g\nLoopx-Turn: %s\nLoopx-Log-Hash: %s", moved.Summary, e.TurnID, e.Hash),
			)
		}
	}
	f.equal("the outcomes", f.outcomes(), "[refused accepted accepted]")
	f.equal(
		"the commits",
		f.Git("log", "--reverse", "--format=%s%n%(trailers)", "main..loopx/g"),
		strings.Join(want, "\n\n"),
	)
	first := f.Git("rev-parse", "loopx/g")
	f.holds(f.Must("goal", "pull"), "0 new commits")

	f.Must("todo", "add", "--todo-id", "c", "--text", "Do c")
	await[*events.GoalCompleted](f, 2)
	f.holds(f.Must("goal", "pull"), "1 new commit")
	f.equal("the new commit's parent", f.Git("rev-parse", "loopx/g~"), first)

	f.Git("branch", "--force", "loopx/g", f.Git("commit-tree", "-p", first, "-m", "Mine", "main^{tree}"))
	mine := f.Git("rev-parse", "loopx/g")
	f.equal("the status of a pull onto a diverged branch", f.Run("goal", "pull").Code, "1")
	f.equal("that branch", f.Git("rev-parse", "loopx/g"), mine)
}

func TestSyncMergesTheUsersCommits(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a", `ls >$todo`)
	f.finish()
	f.Write("mine", "")
	f.Commit("Mine")
	f.Must("goal", "sync")
	f.holds(f.Must("goal", "sync"), "nothing to change")

	f.Must("todo", "add", "--todo-id", "b", "--text", "Do b")
	await[*events.GoalCompleted](f, 2)
	f.Must("goal", "pull")
	f.holds(f.Git("show", "loopx/g:b"), "mine")
	f.Git("merge", "--ff-only", "loopx/g")
}

func TestASyncThatDoesNotPassAddsATodoThatMergesIt(t *testing.T) {
	for name, c := range map[string]struct{ file, reason string }{
		"conflict": {"a", "conflicts in a"},
		"failure":  {"broken", "exited with 1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := onLaptop(t).staff()
			f.start(
				"a",
				`if [ -e mine ]; then echo both >a; rm -f broken; else echo agent >a; fi`,
				"--validate",
				"! test -e broken",
			)
			f.finish()
			f.Write("mine", "")
			f.Write(c.file, "user\n")
			f.Commit("Mine")
			f.equal("the status of the sync", f.Run("goal", "sync", "main").Code, "1")
			f.holds(await[*events.TodoAdded](f, 2).Text, c.reason)

			await[*events.GoalCompleted](f, 2)
			f.Must("goal", "pull")
			f.Git("merge", "--ff-only", "loopx/g")
			f.equal("the branch", f.files(), "[README a mine]")
			f.equal("the merged file", f.Read("a"), "both\n")
		})
	}
}
