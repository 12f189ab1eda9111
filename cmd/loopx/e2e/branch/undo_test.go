package branch_test

import (
	"strings"
	"testing"
)

func TestACommitNamesWhatItTakesBack(t *testing.T) {
	s := newScene(t, "true")
	s.work("echo $LOOPX_TURN_ID > shared; echo > $LOOPX_TURN_ID", "true")
	s.more()
	s.Must("turn", "undo", "1", "--reason", "Private words")
	s.Must("run")
	s.more()
	s.Must("turn", "undo", "4", "--reason", "Private words")
	s.Must("goal", "pull")
	message := func(commit string) string {
		text, _, _ := strings.Cut(s.Git("log", "-1", "--format=%B", commit), "\n\nLoopx-Goal")
		return text
	}
	const own = "Add the exporter\n\nIt streams rows. see #7"
	s.same("the undo", message("loopx/g"), "Undo \"Add the exporter\"\n\nThis takes back g-turn-4.")
	s.same("the later turn", message("loopx/g~"), own)
	s.same("the turn with an undo in it", message("loopx/g~2"),
		own+"\n\nThis also takes back g-turn-1, \"Add the exporter\".")
	s.same("the reason is told", strings.Contains(s.Git("log", "loopx/g"), "Private"), false)
}
