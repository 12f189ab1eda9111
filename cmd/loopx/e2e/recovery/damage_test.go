package recovery_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/bus/bustest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/replay"
)

var (
	damageRuns = flag.Int("damage.runs", 24, "how many times a file of a home is damaged")
	damageSeed = flag.Uint64("damage.seed", 1, "which files, and where")
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// counter is a host that adds a line to count.txt, and leaves its todo open.
const counter = `echo line >> count.txt; result validated_progress '"summary":"Added a line."'`

func turn(w *loopxtest.World, goalID string) {
	w.T.Helper()
	w.Must("turn", "run-once", "--goal-id", goalID, "--execute")
}

// twoGoals returns a world with a goal of each mode. Each has had two turns.
func twoGoals(t *testing.T) *loopxtest.World {
	w := loopxtest.New(t)
	w.Goal("apart", append(w.Host(counter), "--isolated")...)
	w.Goal("here", w.Host(counter)...)
	for _, goalID := range []string{"apart", "here", "apart", "here"} {
		turn(w, goalID)
	}
	return w
}

type status struct {
	Code  string `json:"code"`
	State string `json:"state"`
	Quota struct {
		Spent int `json:"spent_slots"`
	} `json:"quota"`
}

func statusOf(w *loopxtest.World, goalID string) status {
	w.T.Helper()
	return loopxtest.JSON[status](w, "status", "--goal-id", goalID)
}

func remove(t *testing.T, path string) {
	t.Helper()
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
}

func replaceFolder(t *testing.T, from, to string) {
	t.Helper()
	remove(t, to)
	if output, err := exec.Command("cp", "-Rp", from, to).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// TestEveryHarmToAHomeIsHarmlessOrNamed goes through a home's files in a seeded order, with each harm in turn.
func TestEveryHarmToAHomeIsHarmlessOrNamed(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	diffs := map[string]string{}
	for _, goalID := range []string{"apart", "here"} {
		diffs[goalID] = w.Must("goal", "diff", "--goal-id", goalID)
	}
	loopxtest.StopBus(w.Home)
	replaceFolder(t, w.Home, w.Home+".sound")
	replaceFolder(t, w.Project, w.Project+".sound")
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	paths := bustest.FilesUnder(t, w.Home).Paths()
	random.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })

	outcomes := map[string]int{}
	for run := range *damageRuns {
		path := paths[run%len(paths)]
		harm := bustest.Harms[(run%len(paths)+run/len(paths))%len(bustest.Harms)]
		t.Run(fmt.Sprint(harm, " ", path), func(t *testing.T) {
			w := w.With()
			w.T = t
			defer loopxtest.StopBus(w.Home)
			replaceFolder(t, w.Home+".sound", w.Home)
			replaceFolder(t, w.Project+".sound", w.Project)
			bustest.Spoil(t, random, filepath.Join(w.Home, path), harm)
			outcomes[outcomeOf(w, diffs)]++
		})
	}
	t.Logf("%d files: %v", len(paths), outcomes)
}

func outcomeOf(w *loopxtest.World, diffs map[string]string) string {
	outcome := "whole"
	var salvaged replay.Salvaged
	if statusOf(w, "here").Code == "store_damaged" {
		outcome = "named, and salvaged"
		salvaged = loopxtest.JSON[replay.Salvaged](w, "salvage")
	}
	for _, goalID := range []string{"apart", "here"} {
		i := slices.IndexFunc(salvaged.Goals, func(goal replay.Remains) bool { return goal.GoalID == goalID })
		switch {
		case i >= 0 && salvaged.Goals[i].Fate != replay.Whole:
			if result := w.Run("turn", "run-once", "--goal-id", goalID, "--execute"); result.Code == 0 {
				w.T.Errorf("a turn ran on the shortened goal %s: %s", goalID, result.Stdout)
			}
		case i >= 0 && len(salvaged.Goals[i].LostBlobs) > 0:
			if w.Run("audit", "verify", "--goal-id", goalID).Code == 0 {
				w.T.Errorf("goal %s verifies, and is said to have lost %q", goalID, salvaged.Goals[i].LostBlobs)
			}
		case !goesOn(w, goalID, diffs[goalID]):
			outcome = "named by the command that met it"
		}
	}
	return outcome
}

// goesOn fails the test unless the goal is as it was and takes another turn, or else a command names damage.
func goesOn(w *loopxtest.World, goalID, diff string) bool {
	if spent := statusOf(w, goalID).Quota.Spent; spent != 2 {
		w.T.Errorf("goal %s has spent %d slots", goalID, spent)
	}
	w.Must("audit", "verify", "--goal-id", goalID)
	whole := true
	for _, command := range [][]string{{"goal", "diff"}, {"turn", "run-once", "--execute"}} {
		result := w.Run(append(command, "--goal-id", goalID)...)
		if result.Code != 0 && !strings.Contains(result.Stderr+result.Stdout, "damaged") {
			w.T.Errorf("%s of %s names no damage: %s%s", command, goalID, result.Stderr, result.Stdout)
		}
		if result.Code == 0 && command[0] == "goal" && result.Stdout != diff {
			w.T.Errorf("the diff of %s is now:\n%s", goalID, result.Stdout)
		}
		whole = whole && result.Code == 0
	}
	if after := w.Run("goal", "diff", "--goal-id", goalID); whole && strings.Count(after.Stdout, "+line\n") != 3 {
		w.T.Errorf("after three turns the diff of %s is:\n%s%s", goalID, after.Stderr, after.Stdout)
	}
	if w.Read("README") != "A project.\n" || strings.Trim(w.Read("count.txt"), "line\n") != "" {
		w.T.Errorf("the damage reached the project")
	}
	return whole
}
