package workers

import (
	"context"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/projections"
)

// RunSummary says where a run left its goal, what has changed and what the run cost.
type RunSummary struct {
	projections.Summary
	// Files is the goal's whole change so far, with changed and deleted tests first.
	Files     []events.FileChange `json:"files"`
	FileCount int                 `json:"file_count"`
	Cost      Cost                `json:"run"`
	Seconds   events.Seconds      `json:"seconds"`
}

// Cost is what one run used.
type Cost struct {
	Turns  int   `json:"turns"`
	Slots  int   `json:"slots"`
	Tokens int64 `json:"tokens"`
}

// Summarize compares a goal with how it stood before a run, which stopped for the reason given.
func (n *Node) Summarize(ctx context.Context, before *store.Head, stopped aggregates.Assessment) (RunSummary, error) {
	head, err := n.Store.Load(ctx, before.ID)
	if err != nil {
		head = before
	}
	summary := RunSummary{Summary: projections.SummaryOf(head.Goal, n.Store.Time()), Files: []events.FileChange{}, Cost: Cost{
		Turns: head.Counts.Turns - before.Counts.Turns, Slots: head.Ledger.Slots - before.Ledger.Slots, Tokens: head.Ledger.Tokens - before.Ledger.Tokens,
	}}
	summary.Assessment = stopped
	// The snapshots may be gone, after `gc` or an import, which is no reason to fail a run.
	if change, err := n.Diff(ctx, head.Goal); err == nil {
		summary.Files, summary.FileCount = append(summary.Files, change.Files...), change.FileCount
	}
	return summary, err
}
