package workers

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
)

// busyCheck is how soon a role looks again at a turn that waits for its place.
const busyCheck = 200 * time.Millisecond

// validate is the validator: it judges the real tree, and believes nothing that the host said.
func (n *Node) validate(ctx context.Context, w wake) (time.Time, error) {
	g, turn, err := n.look(ctx, w, func(g *aggregates.Goal, turn *aggregates.Turn) bool {
		return turn.Phase != aggregates.Validating || g.Judging() == nil
	})
	if err != nil || turn == nil || turn.Phase != aggregates.Validating {
		return time.Time{}, err
	}
	if g.Settings.Isolated {
		if again, err := n.validationFreeAt(ctx, g, turn); err != nil || !again.IsZero() {
			return again, err
		}
		claim := events.ValidationClaimed{Attempt: turn.Validation + 1, Validator: n.ID}
		change, err := n.do(ctx, bus.Validator, g.ID, aggregates.ClaimValidation{TurnID: turn.ID, ValidationClaimed: claim})
		if err != nil {
			return time.Time{}, err
		}
		g, turn = change.Goal, change.Turn(turn.ID)
	}

	verdict, err := n.judge(ctx, g, turn)
	if err != nil || ctx.Err() != nil {
		// The result is in the log, so the next validator starts over and no host runs again.
		return time.Time{}, err
	}
	verdict.Attempt = turn.Validation
	_, err = n.do(ctx, bus.Validator, g.ID, aggregates.RecordVerdict{TurnID: turn.ID, Verdict: verdict})
	return time.Time{}, err
}

// validationFreeAt returns when to ask again for the goal's one validation, or zero if it is free.
func (n *Node) validationFreeAt(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn) (time.Time, error) {
	judging := g.Judging()
	if judging == nil {
		return time.Time{}, nil
	}
	if judging != turn {
		return n.Store.Now().Add(waitInLine(g, turn, n.Store.Time())), nil
	}
	if held, err := n.holds(ctx, g, turn.Validator); err != nil || held {
		return n.Store.Now().Add(leaseCheck), err
	}
	return time.Time{}, nil
}

// waitInLine returns how long a turn leaves the goal's validation alone before it asks again. The
// oldest asks soonest, so a quick check is followed at once, and all ask less during a slow one.
func waitInLine(g *aggregates.Goal, turn *aggregates.Turn, now events.Time) time.Duration {
	const shortest, longest = 10 * time.Millisecond, time.Second
	step := max(shortest, now.Sub(g.Updated)/8)
	wait := step
	for i := 0; g.Turns[i].ID != turn.ID; i++ {
		if ahead := &g.Turns[i]; ahead.Phase == aggregates.Validating && ahead.Validation == 0 {
			wait += 2 * step
		}
	}
	return min(wait, longest)
}

func (n *Node) judge(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn) (events.Verdict, error) {
	if turn.Purpose == events.Planning {
		return judgePlan(g, turn), nil
	}
	if turn.KillsValidators() {
		return events.Verdict{Status: events.Unavailable, Reason: fmt.Sprintf("%d validators in a row died or failed on %s: see their logs", turn.Validation-1, turn.ID)}, nil
	}
	place, err := n.Workspaces(g, turn.Runner)
	if err != nil {
		return events.Verdict{}, err
	}
	rules := n.rulesOf(g, turn)
	candidate, err := place.Candidate(ctx, turn, rules)
	if err != nil {
		return events.Verdict{}, err
	}
	verdict := events.Verdict{Tree: candidate.Tree}
	if g.Settings.Isolated {
		verdict.Head = g.Head
	}
	if len(candidate.Conflicts) > 0 {
		return conflicted(events.Verdict{Head: verdict.Head}, candidate.Conflicts, "the merge with the goal's head conflicts in "), nil
	}
	if len(candidate.Violations) > 0 {
		return violated(verdict, candidate.Tree, candidate.Violations), nil
	}

	files, err := place.Open(ctx, candidate.Tree)
	if err != nil {
		return events.Verdict{}, err
	}
	defer files.Close()
	if marked := withMarkers(files.Path(), turn.Conflicts); len(marked) > 0 {
		return conflicted(verdict, marked, "conflict markers are left in "), nil
	}
	if err := n.runChecks(ctx, g, turn, files, &verdict); err != nil || ctx.Err() != nil || verdict.Run == nil {
		return verdict, err
	}
	// The checks ran the agent's code, which may have changed how it is judged.
	left, violations, err := files.Inspect(ctx, protectedOnly(rules))
	if len(violations) > 0 {
		verdict = violated(verdict, left, violations)
	}
	return verdict, err
}

// runChecks runs the goal's check and then, if that passes and the todo could complete, the todo's.
func (n *Node) runChecks(ctx context.Context, g *aggregates.Goal, turn *aggregates.Turn, files Files, verdict *events.Verdict) (err error) {
	wanted, release := n.whileWanted(ctx, g.ID, turn)
	defer release()
	redactor := n.Machine.redactor(g, turn.Runner, files.Path(), n.Machine.knownSecrets(turn.Runner))
	if problem := n.setUp(wanted, g, turn, files, redactor); problem != "" {
		verdict.Status, verdict.Reason = events.Unavailable, problem
		if verdict.Tree.ID != g.Head.ID && !turn.Purpose.IsCheck() {
			// It worked for the host, so the likelier cause is what the turn changed.
			verdict.Status = events.NotPassed
		}
		return nil
	}

	verdict.Run, verdict.Reason, err = n.recordedCheck(ctx, n.check(wanted, g, turn, files, turn.Check, redactor))
	verdict.Status = verdict.Run.Status
	if err == nil && verdict.Status == events.Passed && turn.Accept != "" && turn.ClaimsTodo() {
		verdict.Accept, _, err = n.recordedCheck(ctx, n.check(wanted, g, turn, files, events.Command{Shell: turn.Accept}, redactor))
	}
	return err
}

func (n *Node) recordedCheck(ctx context.Context, result CheckResult) (run *events.Run, problem string, err error) {
	result.Output, err = n.putText(ctx, result.Printed)
	return &result.Run, result.Problem, err
}

func judgePlan(g *aggregates.Goal, turn *aggregates.Turn) events.Verdict {
	verdict := events.Verdict{Status: events.Passed, Tree: turn.Change.Tree}
	if err := g.CheckPlan(turn); err != nil {
		verdict.Status, verdict.Reason = events.NotPassed, "the plan was sent back: "+err.Error()
	}
	return verdict
}

func conflicted(verdict events.Verdict, paths []string, reason string) events.Verdict {
	verdict.Status, verdict.Reason = events.NotPassed, reason+aggregates.ListSome(paths)
	verdict.Conflicts = paths[:min(len(paths), events.MaxListed)]
	return verdict
}

func violated(verdict events.Verdict, left events.Tree, violations []events.Violation) events.Verdict {
	verdict.Status, verdict.Reason = events.NotPassed, "a boundary was broken"
	verdict.Left, verdict.Violations = left, violations
	return verdict
}

// withMarkers returns those of the paths that still hold a merge's conflict markers.
func withMarkers(dir string, paths []string) (marked []string) {
	if len(paths) == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return paths
	}
	defer root.Close()
	for _, path := range paths {
		if info, err := root.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue // deleting a file settles its conflict too
		}
		content, _ := root.ReadFile(path)
		if bytes.HasPrefix(content, []byte("<<<<<<< ")) || bytes.Contains(content, []byte("\n<<<<<<< ")) {
			marked = append(marked, path)
		}
	}
	return marked
}
