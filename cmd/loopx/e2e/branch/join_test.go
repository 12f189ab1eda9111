package branch_test

import (
	"errors"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/cmd/loopx/operator"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/workspace"
)

// join merges a ref into the goal, as `loopx pr --watch` does, and pulls.
func (s scene) join(ref string) error {
	s.T.Helper()
	node := workers.NewNode(s.Store(), &workers.Machine{Home: s.Home, Environ: s.Env})
	head := s.Head("g")
	incoming, err := operator.Delivery{Node: node}.Join(s.T.Context(), head, head.Settings.Runner, s.Git("rev-parse", ref))
	if err != nil {
		return err
	}
	check := aggregates.StartCheck{Purpose: events.CheckSync, Sync: incoming}
	if _, err := s.Store().Do(s.T.Context(), "g", "tester", check); err != nil {
		return err
	}
	s.Must("run", "--goal-id", "g")
	s.Must("goal", "pull")
	return nil
}

func TestAGoalGoesOnFromItsBranch(t *testing.T) {
	s := newScene(t, untidy+"\ngit worktree add -q -b base ../base")
	s.work("if [ -e upstream ]; then echo both > b; else echo agent > b; fi", "true")
	s.Must("goal", "pull")
	s.same("a commit that it has", errors.Is(s.join("main"), workspace.ErrUpToDate), true)
	s.same("isolated for nothing", s.Head("g").Settings.Isolated, false)
	first, directory := s.Git("rev-parse", "loopx/g"), s.Git("status", "--porcelain")

	s.sh("cd ../base; echo base > b; echo > upstream; git add .; git commit -qm Upstream")
	s.same("the base's merge", s.join("base"), nil)
	s.same("its parents", s.Git("log", "-1", "--format=%P", "loopx/g"), first+" "+s.Git("rev-parse", "base"))
	s.same("against the base", s.Git("diff", "--name-only", "base", "loopx/g")+" "+s.Git("show", "loopx/g:b"), "b both")
	s.same("the head", s.Head("g").Head.ID, s.Git("rev-parse", "loopx/g^{tree}"))
	s.same("the origin", s.Head("g").Origin.ID, s.Git("rev-parse", "main^{tree}"))

	s.sh("cd ../base; git checkout -qb theirs loopx/g; echo reviewer > b; git commit -qam Mend")
	s.same("a reviewer's commit", s.join("theirs"), nil)
	s.same("against that", s.Git("diff", "theirs", "loopx/g"), "")
	s.Git("merge-base", "--is-ancestor", "theirs", "loopx/g")
	s.same("the directory", s.Git("status", "--porcelain"), directory)

	s.Must("audit", "verify")
	s.Must("audit", "export", "--with-trees", "--output", s.Dir+"/g.tar")
	s.Must("audit", "verify", "--file", s.Dir+"/g.tar")
}

func TestAGoalsFilesLeaveItOnItsBranch(t *testing.T) {
	s := newScene(t, "echo '- [ ] One' > PLAN.md; git add .; git commit -qm Plan; git worktree add -q -b base ../base")
	const agent = `echo agent > "$LOOPX_TODO_ID"; result validated_completion`
	s.Must(append([]string{"run", "--file", "PLAN.md", "--goal-id", "g", "--validate", "true"}, s.Host(agent)...)...)
	file := s.Dir + "/goal.yaml"
	s.Write(file, "goal_id: g\nobjective: Export\nisolated: false\n")
	s.Must("goal", "apply", "-f", file)
	s.Must("goal", "pull")
	s.sh("cd ../base; echo > upstream; git add .; git commit -qm Upstream")
	s.same("the base's merge", s.join("base"), nil)

	s.same("a warning", strings.Contains(s.Run("goal", "apply", "-f", file).Stderr, "isolated"), false)
	s.Write(file, "goal_id: g\nobjective: Export\n")
	s.Must("goal", "apply", "-f", file)
	s.Write("PLAN.md", "- [ ] One\n- [ ] T2 Two\n")
	s.Must("run", "--file", "PLAN.md")
	s.Must("goal", "pull")
	s.same("the new work", s.Git("show", "loopx/g:T2")+" "+s.Read("T2"), "agent ")
}
