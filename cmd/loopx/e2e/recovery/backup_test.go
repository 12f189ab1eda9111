package recovery_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/replay"
)

func TestABackupOfARunningHomeGoesOnInANewOne(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	diff := w.Must("goal", "diff", "--goal-id", "here")
	running := w.Start("run", "--goal-id", "apart")
	running.Stderr.Await("turn-4")
	file := filepath.Join(w.Dir, "backup.tar.gz")
	w.Must("backup", "--output", file)
	running.Stop(syscall.SIGINT)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("%v, %v", info, err)
	}

	home := filepath.Join(w.Dir, "new-home")
	t.Cleanup(func() { loopxtest.StopBus(home) })
	restored := w.With("LOOPX_HOME=" + home)
	if got := fates(loopxtest.JSON[replay.Salvaged](restored, "restore", "--file", file)); got != "apart whole; here whole; " {
		t.Fatal(got)
	}
	if got := restored.Must("goal", "diff", "--goal-id", "here"); got != diff {
		t.Errorf("the diff is now:\n%s", got)
	}
	restored.Must("turn", "undo", "--goal-id", "here")
	if w.Read("count.txt") != "line\n" {
		t.Errorf("after an undo the directory holds %q", w.Read("count.txt"))
	}
	turn(restored, "apart")
	restored.Must("audit", "verify", "--goal-id", "apart")
	restored.Must("audit", "recheck", "--goal-id", "here")
}

func TestARestorePausesWhatHadGotFurther(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	file := filepath.Join(w.Dir, "backup.tar.gz")
	w.Must("backup", "--output", file)
	turn(w, "here")
	w.Goal("newer", w.Host(counter)...)

	wantRefusal(w, "--replace", "restore", "--file", file)
	result := loopxtest.JSON[replay.Salvaged](w, "restore", "--file", file, "--replace")
	if got := fates(result); got != "apart whole; here shortened paused; newer gone; " {
		t.Fatal(got)
	}
	if kept := w.Read(logBlock(filepath.Join(result.Kept, "home", "bus"))); !strings.Contains(kept, "newer.GoalCreated") {
		t.Error("the store that was replaced is not kept")
	}
	wantRefusal(w, "paused", "turn", "run-once", "--goal-id", "here", "--execute")
	w.Must("goal", "resume", "--goal-id", "here")
	turn(w, "here")
	if got := w.Read("count.txt"); got != strings.Repeat("line\n", 4) {
		t.Errorf("the directory holds %q", got)
	}
}

func TestABackupFollowsAFolderThatWasMovedToAnotherDisk(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("here", w.Host(counter)...)
	turn(w, "here")
	trees, moved := filepath.Join(w.Home, "directories"), filepath.Join(w.Dir, "other-disk")
	replaceFolder(t, trees, moved)
	remove(t, trees)
	if err := os.Symlink(moved, trees); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(w.Dir, "backup.tar.gz")
	w.Must("backup", "--output", file)
	remove(t, moved)
	w.Must("restore", "--file", file, "--replace")
	if diff := w.Must("goal", "diff"); !strings.Contains(diff, "+line") {
		t.Errorf("the diff is now:\n%s", diff)
	}
}

// A home whose goals are on an external bus has their trees, and no store.
func TestARestoreSetsNoTreesAsideUnasked(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	w.Goal("here", w.Host(counter)...)
	turn(w, "here")
	file := filepath.Join(w.Dir, "backup.tar.gz")
	w.Must("backup", "--output", file)
	loopxtest.StopBus(w.Home)
	remove(t, filepath.Join(w.Home, "bus"))
	wantRefusal(w, "--replace", "restore", "--file", file)
}

func tarOf(t *testing.T, headers ...tar.Header) string {
	var file bytes.Buffer
	packed := gzip.NewWriter(&file)
	entries := tar.NewWriter(packed)
	for _, header := range headers {
		if err := entries.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	entries.Close()
	packed.Close()
	return file.String()
}

func TestAFileThatIsNoWholeBackupChangesNothing(t *testing.T) {
	t.Parallel()
	w := twoGoals(t)
	file := filepath.Join(w.Dir, "backup.tar.gz")
	wantRefusal(w, "outside", "backup", "--output", filepath.Join(w.Home, "backup"))
	w.Must("backup", "--output", file)
	sound := w.Read(file)
	flipped := []byte(sound)
	flipped[len(flipped)-6] ^= 1

	for name, content := range map[string]string{
		"empty":              "",
		"cut short":          sound[:len(sound)/2],
		"a wrong checksum":   string(flipped),
		"another tar":        tarOf(t, tar.Header{Name: "notes.txt"}),
		"a path that leaves": tarOf(t, tar.Header{Name: "../../escaped"}),
		"a link that leaves": tarOf(t, tar.Header{Typeflag: tar.TypeSymlink, Name: "out", Linkname: w.Dir},
			tar.Header{Name: "out/escaped"}),
	} {
		w.Write(file, content)
		result := w.Run("restore", "--file", file, "--replace")
		if _, err := os.Stat(filepath.Join(w.Dir, "escaped")); err == nil || !strings.Contains(result.Stderr, "nothing was restored") {
			t.Errorf("%s: %s%s", name, result.Stderr, result.Stdout)
		}
	}
	turn(w, "here")
}
