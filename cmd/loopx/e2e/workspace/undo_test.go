package workspace_test

import "testing"

// threeTurns returns a scene whose first two turns changed the two ends of one file, and whose third the last again.
func threeTurns(t *testing.T, flags ...string) scene {
	s := newScene(t, files{"list": "1\n2\n3\n4\n5\n"})
	s.goal(`case $n in 1) edit=s/1/first/ ;; 2) edit=s/5/second/ ;; *) edit=s/second/third/ ;; esac
sed $edit list > edited; mv edited list; echo $n > made-$n`, "true", flags...)
	s.addTodo("two")
	s.addTodo("three")
	s.run(0)
	return s
}

func TestAnEarlierTurnIsUndoneUnderLaterOnes(t *testing.T) {
	s := threeTurns(t)
	s.sh("sed s/3/mine/ list > edited; mv edited list")
	s.wantText(s.Must("turn", "undo", "1"), "todo-1 is open again")
	s.wantFiles(files{"list": "1\n2\nmine\n4\nthird\n", "made-1": "", "made-3": "3\n"})
	s.wantWork("list made-2 made-3")

	s.Must("turn", "undo", "1", "--redo")
	s.wantFiles(files{"list": "first\n2\nmine\n4\nthird\n", "made-1": "1\n"})
	s.wantCost(3, 3)
}

func TestAnUndoIsRefusedWhereTheSameLinesHaveChanged(t *testing.T) {
	s := threeTurns(t)
	s.wantText(s.exits(1, s.Run("turn", "undo", "2")), "list changed again")
	s.Write("made-1", "mine\n")
	s.wantText(s.exits(1, s.Run("turn", "undo", "1")), "made-1 changed again")
	s.wantFiles(files{"list": "first\n2\n3\n4\nthird\n", "made-1": "mine\n", "made-2": "2\n"})
}

func TestAnIsolatedTurnIsUndoneOnTheHeadAlone(t *testing.T) {
	s := threeTurns(t, "--isolated")
	s.Must("turn", "undo", "1")
	s.wantPulled("README list made-2 made-3")
	s.Must("turn", "undo", "1", "--redo")
	s.wantPulled("README list made-1 made-2 made-3")
	if changed := s.Git("status", "--porcelain"); changed != "" {
		t.Errorf("the directory got %s", changed)
	}
}
