package recovery_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/cmd/loopx/loopxtest"
	"loopx/replay"
)

func logBlock(storeDir string) string {
	return filepath.Join(storeDir, "jetstream", "LOOPX", "streams", bus.LogStream, "msgs", "1.blk")
}

// overwrite spoils, in place, the first or the last record that holds a text.
func overwrite(t *testing.T, block, text string, find func(content, text []byte) int) {
	t.Helper()
	content, err := os.ReadFile(block)
	if err != nil {
		t.Fatal(err)
	}
	file, err := os.OpenFile(block, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt(bytes.Repeat([]byte("x"), len(text)), int64(find(content, []byte(text)))); err != nil {
		t.Fatal(err)
	}
}

func fates(salvaged replay.Salvaged) (text string) {
	for _, goal := range salvaged.Goals {
		text += strings.TrimSpace(goal.GoalID+" "+string(goal.Fate)+" "+string(goal.State)) + "; "
	}
	return text
}

func wantRefusal(w *loopxtest.World, part string, args ...string) {
	w.T.Helper()
	if result := w.Run(args...); result.Code == 0 || !strings.Contains(result.Stderr+result.Stdout, part) {
		w.T.Fatalf("loopx %s exited with %d, and did not say %q:\n%s%s", args, result.Code, part, result.Stderr, result.Stdout)
	}
}

func TestASalvageCancelsWhatIsShortenedAndLetsTheRestGoOn(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	follower := w.Start("events", "--follow", "--goal-id", "apart")
	follower.Stdout.Await("apart#20")
	overwrite(t, logBlock(filepath.Join(w.Home, "bus")), "here.ResultParsed", bytes.LastIndex)
	wantRefusal(w, "cannot be read", "doctor")
	wantRefusal(w, "loopx salvage", "turn", "run-once", "--goal-id", "apart", "--execute")
	wantRefusal(w, "loopx salvage", "backup", "--output", filepath.Join(w.Dir, "backup"))

	report := w.Must("salvage")
	for _, part := range []string{"here keeps events 1 to ", "with 1 slot spent. Lost: event ", "It is cancelled", "Whole: apart"} {
		if !strings.Contains(report, part) {
			t.Errorf("the report lacks %q:\n%s", part, report)
		}
	}
	if result := follower.Wait(); result.Code == 0 {
		t.Errorf("a follower of the old log ended well: %s", result.Stderr)
	}
	wantRefusal(w, "cancelled", "turn", "run-once", "--goal-id", "here", "--execute")
	wantRefusal(w, "cancelled", "goal", "resume", "--goal-id", "here")
	wantRefusal(w, "does not verify", "audit", "verify", "--goal-id", "here")
	if w.Read("count.txt") != "line\nline\n" {
		t.Errorf("the directory holds %q", w.Read("count.txt"))
	}
	turn(w, "apart")
	w.Must("audit", "verify", "--goal-id", "apart")
	if again := w.Must("salvage"); !strings.Contains(again, "whole") {
		t.Error(again)
	}
}

func TestAnIsolatedGoalsWorkOutlastsTheLossOfAnEarlyEvent(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	loopxtest.StopBus(w.Home)
	overwrite(t, logBlock(filepath.Join(w.Home, "bus")), "apart.TurnClaimed", bytes.Index)
	patch := loopxtest.JSON[replay.Salvaged](w, "salvage").Goals[0].Patch
	if got := w.Read(patch); strings.Count(got, "+line\n") != 2 {
		t.Fatalf("%q holds:\n%s", patch, got)
	}
	if report := w.Must("gc", "--yes"); !strings.Contains(report, "--discard") {
		t.Fatal(report)
	}
}

func TestALogThatIsCutShortIsNamedInAHomeThatHasSeenNothing(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	loopxtest.StopBus(w.Home)
	block := logBlock(filepath.Join(w.Home, "bus"))
	w.Write(block, w.Read(block)[:strings.LastIndex(w.Read(block), "here.ResultParsed")])
	if err := os.RemoveAll(filepath.Join(w.Home, "seen")); err != nil {
		t.Fatal(err)
	}
	wantRefusal(w, "cut short", "goal", "list")
	if got := fates(loopxtest.JSON[replay.Salvaged](w, "salvage")); got != "apart doubtful paused; here doubtful paused; " {
		t.Fatal(got)
	}
	w.Must("audit", "verify", "--goal-id", "apart")
}

// onlyNode is a fleet of one node, and a world whose commands use it.
type onlyNode struct {
	*loopxtest.World
	config, store string
	process       *loopxtest.Process
}

func startOnlyNode(t *testing.T) *onlyNode {
	w := loopxtest.New(t)
	dir := filepath.Join(w.Dir, "fleet")
	address := bustest.FreeAddress()
	w.Must("fleet", "init", "--dir", dir, "--node", address)
	n := &onlyNode{
		World:  w.With("LOOPX_SERVER=tls://"+address, "LOOPX_CREDS="+filepath.Join(dir, "operator.creds")),
		config: filepath.Join(dir, "127.0.0.1.conf"), store: filepath.Join(dir, "data", "127.0.0.1"),
	}
	n.start()
	n.Goal("early", append(n.Host(counter), "--isolated")...)
	n.Goal("late", append(n.Host(counter), "--isolated")...)
	return n
}

func (n *onlyNode) start() {
	n.process = n.Start("serve", "--config", n.config)
	n.process.Stderr.Await("Server is ready")
}

func (n *onlyNode) stop() { n.process.Stop(syscall.SIGTERM) }

func TestAFleetsOnlyNodeIsSalvagedWhereItsFilesAre(t *testing.T) {
	t.Parallel()
	n := startOnlyNode(t)
	turn(n.World, "late")
	wantRefusal(n.World, "stop it first", "salvage", "--config", n.config)
	n.stop()
	overwrite(t, logBlock(n.store), "late.TurnClaimed", bytes.Index)
	wantRefusal(n.World, "this node's --config", "serve", "--config", n.config)

	salvaged := loopxtest.JSON[replay.Salvaged](n.World, "salvage", "--config", n.config)
	if got := fates(salvaged); got != "early doubtful paused; late shortened cancelled; " {
		t.Fatal(got)
	}
	n.start()
	n.Must("goal", "resume", "--goal-id", "early")
	turn(n.World, "early")
}

func TestAnOlderExternalStoreIsRefusedByEveryMachineUntilOneSalvagesIt(t *testing.T) {
	t.Parallel()
	n := startOnlyNode(t)
	other := n.With("LOOPX_HOME=" + filepath.Join(n.Dir, "other-home"))
	n.stop()
	replaceFolder(t, n.store, n.store+".older")
	n.start()
	turn(n.World, "late")
	other.Must("status", "--goal-id", "late")
	n.stop()
	replaceFolder(t, n.store+".older", n.store)
	n.start()

	wantRefusal(n.World, "older than one that this machine has seen", "turn", "run-once", "--goal-id", "late", "--execute")
	wantRefusal(other, "older than one that this machine has seen", "goal", "list")
	if got := fates(loopxtest.JSON[replay.Salvaged](n.World, "salvage")); got != "early doubtful paused; late shortened cancelled; " {
		t.Fatal(got)
	}
	if got := statusOf(other, "late"); got.State != "cancelled" {
		t.Fatalf("the other machine sees %+v", got)
	}
	n.Must("goal", "resume", "--goal-id", "early")
}
