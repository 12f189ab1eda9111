package branch_test

import (
	"strings"
	"testing"
)

const (
	withBase    = "\ngit worktree add -q -b base ../base"
	editsList   = "echo b > b; rm -f README; (echo one; tail -n +2 list) > new; mv new list"
	state       = "echo $(git status --porcelain; cat local.cfg NOTES list)"
	onlyTheirs  = "M list M wip ?? NOTES token private 1 2 3 4 5 6 7 8 mine"
	afterMerge  = "M list M wip ?? NOTES token private one 2 3 4 5 6 7 8 mine"
	nothingLeft = "holds no uncommitted work"
)

func (s scene) says(words string, args ...string) {
	s.T.Helper()
	if result := s.Run(args...); result.Code != 0 || !strings.Contains(result.Stdout+result.Stderr, words) {
		s.T.Errorf("%v exited with %d, and did not say %q:\n%s%s", args, result.Code, words, result.Stdout, result.Stderr)
	}
}

func TestWithdrawnWorkComesBackWithGitPull(t *testing.T) {
	s := newScene(t, untidy+withBase)
	s.work(editsList, "true")
	s.refused("on no branch", "goal", "withdraw")
	s.Must("goal", "pull")
	s.sh("git add b")
	s.refused(`staged changes to "b"`, "goal", "withdraw")
	s.sh("git reset -q -- b; echo mine >> b")
	s.refused(`your edits to "b"`, "goal", "withdraw")
	s.same("isolated by a refusal", s.Head("g").Settings.Isolated, false)
	s.sh("echo b > b")

	s.says("Your own edits to list stay", "goal", "withdraw")
	s.says(nothingLeft, "goal", "withdraw")
	s.Must("run", "--goal-id", "g")
	s.same("the directory", s.sh(state), onlyTheirs)
	s.same("the goal's head", s.Head("g").Head.ID, s.Git("rev-parse", "loopx/g^{tree}"))

	// A forge's squash may keep no trailer.
	s.sh("cd ../base; git merge -q --squash loopx/g; git commit -qm Squashed")
	s.Git("pull", "--ff-only", "--autostash", ".", "base")
	s.says(nothingLeft, "goal", "withdraw")
	s.same("after the pull", s.sh(state), afterMerge)
	s.Must("audit", "verify")
}

func TestWithdrawLeavesCommittedWorkAndEditsThatWereTakenIn(t *testing.T) {
	s := newScene(t, "seq 9 > list; git add .; git commit -qm List")
	s.work("echo $LOOPX_TURN_ID >> list", "true")
	s.Must("goal", "commit")
	s.says(nothingLeft, "goal", "withdraw")
	s.sh("(echo mine; cat list) > new; mv new list")
	s.more()
	s.Must("goal", "pull", "--branch", "export")
	s.Must("goal", "withdraw")
	s.same("the file", s.sh("echo $(cat list)"), "mine 1 2 3 4 5 6 7 8 9 g-turn-1")
}

func TestAJoinedGoalKnowsItsCommitsAndWithdrawsItsStaleFiles(t *testing.T) {
	s := newScene(t, withBase+"\necho mine > LOG; git add .; git commit -qm Unpushed; echo private > NOTES")
	s.work("if [ -e upstream ]; then echo both | tee LOG > b; else echo agent > b; fi", "true")
	s.Must("goal", "pull")
	s.sh("cd ../base; echo base > LOG; echo > upstream; git add .; git commit -qm Upstream")
	s.same("the base's merge", s.join("base"), nil)
	s.says("nothing to change", "goal", "sync")

	s.Must("goal", "withdraw")
	s.Git("pull", "--ff-only", ".", "loopx/g")
	s.says(nothingLeft, "goal", "withdraw")
	s.same("the directory", s.sh("echo $(git status --porcelain; cat b)"), "?? NOTES both")

	s.sh("cd ../base; echo later > LOG; git commit -qam Later")
	s.Run("goal", "sync", "base")
	todos := s.Head("g").Todos
	todoID := todos[len(todos)-1].TodoID
	s.says("the changes that "+todoID+" was to merge are dropped", "todo", "cancel", todoID)
}

func TestWithdrawRefusesATurnThatIsHalfCommitted(t *testing.T) {
	s := newScene(t, "seq 9 > list; git add .; git commit -qm List")
	s.work("(echo top; seq 9; echo end) > list", "true")
	s.Must("goal", "pull")
	s.sh("cp list ../both; (echo top; seq 9) > list; git commit -qam Top; cp ../both list")
	s.refused(`your edits to "list"`, "goal", "withdraw")
	s.same("the file", s.sh("cat list"), s.sh("cat ../both"))
}
