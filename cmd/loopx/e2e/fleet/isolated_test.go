package fleet_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"loopx/events"
)

func TestParallelRunNeedsNothingElseStarted(t *testing.T) {
	f := onLaptop(t)
	latches := []*latch{f.latch("a"), f.latch("b"), f.latch("c"), f.latch("d")}
	f.create("g", "a b c d", `hold $todo; echo >$todo`)
	run := f.Start("run", "--isolated", "--parallel", "4")
	for _, l := range latches {
		l.reached()
	}
	for _, l := range latches {
		l.release()
	}
	f.equal("the exit status", run.Wait().Code, "0")
	f.finish()
	f.equal("the branch", f.files(), "[README a b c d]")
	f.equal("changes in the user's directory", f.Git("status", "--porcelain"), "")
	f.noCopyInUse()
}

// noCopyInUse wants every copy back in its pool.
func (f *fleet) noCopyInUse() {
	f.T.Helper()
	locks, err := filepath.Glob(filepath.Join(f.Home, "copies", "*", "*-[0-9]*.lock"))
	f.check(err)
	f.equal("whether there are copies", len(locks) > 0, "true")
	for _, path := range locks {
		lock := flock.New(path)
		free, err := lock.TryLock()
		f.check(err)
		f.check(lock.Close())
		f.equal("whether nobody holds "+path, free, "true")
	}
}

func TestSetupPreparesEachCopyAndIsNoPartOfTheWork(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a", `cp installed a`, "--setup", "echo ready >installed", "--validate", "cmp installed a")
	f.finish()
	f.equal("the branch", f.files(), "[README a]")
	f.noCopyInUse()
}

func TestFailedSetupOpensOneGateForTheGoal(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a b c", `echo >$todo`, "--parallel", "3", "--setup", `test -e "$WORLD/mended" || { echo no mirror; exit 7; }`)
	await[*events.TurnEnded](f, 3)
	gates := all[*events.GateOpened](f)
	f.equal("the gates", len(gates), "1")
	f.equal("the gate's kind and todo", []any{gates[0].Kind, gates[0].TodoID}, "[environment ]")
	f.holds(gates[0].Reason, "--setup", "exited with 7", "no mirror")

	f.Write(filepath.Join(f.Dir, "mended"), "")
	f.Must("gate", "answer", gates[0].GateID)
	f.finish()
	f.equal("the outcomes", f.outcomes(), "[blocked blocked blocked accepted accepted accepted]")
}

func TestRepairStartsFromRefusedWorkLessItsViolations(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a", `mkdir -p src
case $LOOPX_TURN_ID in
*-1) echo >src/first; echo >stray; echo spoilt >README ;;
*-2) echo >src/second; { ls . src; cat README; } >"$WORLD/seen" ;;
*-3) echo >src/third; cat >"$WORLD/request" ;;
esac`, "--write-scope", "src", "--validate", "test -e src/third || { echo wanted:$((1+2)); false; }")
	f.finish()
	f.equal("the outcomes", f.outcomes(), "[violated refused accepted]")
	f.equal(
		"what the second turn saw",
		f.Read(filepath.Join(f.Dir, "seen")),
		".:\nREADME\nsrc\n\nsrc:\nfirst\nsecond\nA project.\n",
	)
	f.holds(f.Read(filepath.Join(f.Dir, "request")), `"purpose":"repair"`, "wanted:3")
	f.equal("the branch", f.files(), "[README src/first src/second src/third]")
	f.equal("the slots spent", f.status().Quota.SpentSlots, "1")
}

func TestConflictLeadsToARepairThatMustRemoveTheMarkers(t *testing.T) {
	f := onLaptop(t).staff()
	a, b := f.latch("a"), f.latch("b")
	f.start("a b", `case $LOOPX_TURN_ID in
*-1|*-2) hold $todo; echo $todo >"说 明.txt" ;;
*-3) cat >"$WORLD/request"; cp "说 明.txt" "$WORLD/marked"; echo >other ;;
*-4) echo a and b >"说 明.txt" ;;
esac`, "--parallel", "2")
	a.reached()
	b.reached()
	a.release()
	await[*events.HeadMoved](f, 1)
	b.release()
	f.finish()

	f.equal("the outcomes", f.outcomes(), "[accepted refused refused accepted]")
	f.holds(f.Read(filepath.Join(f.Dir, "request")), `"conflicts":["说 明.txt"]`)
	f.holds(f.Read(filepath.Join(f.Dir, "marked")), "<<<<<<< ", "a\n=======\nb\n")
	f.holds(all[*events.Validated](f)[2].Reason, "conflict markers are left in 说 明.txt")
	f.equal("the merged file", f.Git("show", "loopx/g:说 明.txt"), "a and b")
}

func TestEveryKindOfFileSurvivesTheTrip(t *testing.T) {
	f := onLaptop(t).staff()
	f.Write("old name", "renamed\n")
	f.Write("tool", "#!/bin/sh\n")
	f.Write("given.bin", "\x00\xff\r\n")
	f.check(os.Symlink("README", f.Path("given-link")))
	f.Commit("More")
	const work = `cp given.bin made.bin; printf '\000\001\376' >>made.bin; chmod +x tool
mkdir 目录; mv "old name" "目录/new name"; ln -s "目录/new name" link; ln -sf nowhere given-link`
	f.Write(filepath.Join(f.Dir, "work.sh"), work)
	f.start("a", work, "--validate", `test -x tool && test -L link && test "$(cat link)" = renamed`)
	f.finish()

	// The same work, done by hand, must give the same tree.
	f.Git("-c", `alias.work=!sh "$WORLD/work.sh"`, "work")
	f.Commit("By hand")
	f.equal("the pulled tree", f.Git("ls-tree", "-r", "loopx/g"), f.Git("ls-tree", "-r", "HEAD"))
	f.holds(f.Git("ls-tree", "-r", "loopx/g"), "100755 blob", "120000 blob", "made.bin")
}

func TestASecretValueInAChangeIsNeverUploaded(t *testing.T) {
	const secret = "hunter2-0123456789abcdef"
	f := onLaptop(t)
	f.Env = append(f.Env, "DEPLOY_TOKEN="+secret)
	f.staff().start("a", `case $LOOPX_TURN_ID in
*-1) echo "$DEPLOY_TOKEN" >leak; echo >beside ;;
*) echo >a ;;
esac`, "--env", "DEPLOY_TOKEN")
	f.finish()

	change := all[*events.ResultParsed](f)[0].Change
	f.equal("the violations", change.Violations, "[{leak secret_value_written}]")
	f.equal("the branch", f.files(), "[README a beside]")
	f.equal("whether the leak is in no other tree", change.Whole.IsZero() || change.Whole.ID == change.Tree.ID, "true")
	f.check(filepath.WalkDir(filepath.Join(f.Home, "bus"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(f.Read(path), secret) {
			t.Errorf("the secret is in %s", path)
		}
		return err
	}))
}

func TestANewGoalIsInertAndADefaultGoalIsNeverTaken(t *testing.T) {
	f := onLaptop(t).staff()
	f.create("inert", "a", `echo >a`)
	f.Goal("here", f.host(`echo >here`)...)
	refusal := f.Run("goal", "start", "--goal-id", "here")
	f.holds(refusal.Stderr, "writes back to your directory", "--isolated")
	f.Must("run", "--goal-id", "here")

	// Wake-ups come in the log's order, so the fleet has seen both goals by the time it finishes this one.
	f.start("a", `echo >a`)
	f.finish()
	f.equal("the events of the goal that was not started", len(f.log("inert")), "2")
	for _, member := range f.status().Fleet.Members {
		for _, e := range f.log("here") {
			if e.Actor == string(member.Role)+":"+member.ID {
				t.Errorf("the fleet's %s appended %s to a default goal", member.Role, e.Type)
			}
		}
	}
	f.Must("goal", "start", "--goal-id", "inert")
	awaitIn[*events.GoalCompleted](f, "inert", 1)
}

func TestAHostThatDeletesItsCopyFailsOneTurn(t *testing.T) {
	f := onLaptop(t).staff()
	f.start("a", `case $LOOPX_TURN_ID in *-1) rm -rf "$LOOPX_WORKSPACE" ;; *) echo >a ;; esac`)
	f.equal("the first turn's ending", await[*events.TurnEnded](f, 1).Outcome, "failed")
	f.equal("the attempts at it", len(all[*events.TurnFailed](f)), "1")
	f.finish()
}
