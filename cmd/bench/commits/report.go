package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"loopx/events"
)

// fate is what became of a commit.
type fate string

const (
	completed   fate = "completed"
	atProtected fate = "stopped at a protected path"
	atTestRule  fate = "stopped by a test rule"
	atOther     fate = "stopped otherwise"
	sentBack    fate = "sent back to the agent"
	red         fate = "left out as red"
)

// turn is an entry of `loopx turn list`.
type turn struct {
	Outcome   events.Outcome `json:"outcome"`
	Reason    string         `json:"reason"`
	Completed bool           `json:"completed_todo"`
	Change    events.Change  `json:"change"`
	Verdict   events.Verdict `json:"verdict"`
}

// fate says why a green commit's turn did not complete its todo.
func (t turn) fate(gated bool) fate {
	violations := slices.Concat(t.Change.Violations, t.Verdict.Violations)
	switch {
	case slices.ContainsFunc(violations, func(v events.Violation) bool { return v.Rule == events.RuleProtected }):
		return atProtected
	case slices.ContainsFunc(violations, events.Violation.AboutTests):
		return atTestRule
	case gated || t.Outcome == events.Violated || t.Outcome == "":
		return atOther
	}
	return sentBack
}

// runs counts the runs of the suite that the verdict records.
func (t turn) runs() int {
	if t.Verdict.Run == nil {
		return len(t.Verdict.Trials)
	}
	return len(t.Verdict.Trials) + 1
}

type row struct {
	commit
	turn
	fate fate
}

func (r row) String() string {
	line := fmt.Sprintf("%s %-50.50s %s, runs: %d", r.id, r.subject, r.fate, r.runs())
	if r.fate != completed {
		return line + "\n    " + r.Reason
	}
	if r.Verdict.Tested {
		line += ", tested"
	}
	if changed := r.Verdict.ChangedTests; len(changed) > 0 {
		line += "\n    the reviewer decided on " + strings.Join(changed, ", ")
	}
	return line
}

func summary(rows []row) string {
	fates := map[fate]int{}
	runs := map[int]int{}
	var tested, decided int
	for _, r := range rows {
		fates[r.fate]++
		if r.fate != completed {
			continue
		}
		runs[r.runs()]++
		if r.Verdict.Tested {
			tested++
		}
		if len(r.Verdict.ChangedTests) > 0 {
			decided++
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "\n%d commits, %s to %s\n", len(rows), rows[0].id, rows[len(rows)-1].id)
	for _, f := range []fate{completed, atProtected, atTestRule, atOther, sentBack, red} {
		fmt.Fprintf(&out, "%4d %s\n", fates[f], f)
	}
	stopped := fates[atProtected] + fates[atTestRule] + fates[atOther]
	fmt.Fprintf(&out, "Stopped for a person: %d of %d\n", stopped, len(rows)-fates[red])
	fmt.Fprintf(&out, "Of those completed: %d tested, %d with changed tests for the reviewer\n", tested, decided)
	for _, n := range slices.Sorted(maps.Keys(runs)) {
		fmt.Fprintf(&out, "%4d with runs of the suite: %d\n", runs[n], n)
	}
	return out.String()
}
