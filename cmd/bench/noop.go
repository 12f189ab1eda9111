package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/events"
	"loopx/workers"
	"loopx/workers/host"
	"loopx/workers/workspace"
)

// payload is the 400 bytes that a step returns on every engine.
var payload = strings.Repeat("Handled one more case in the parser now.", 10)

// newNode returns the real roles around a host, a check and a workspace that do nothing.
func newNode(s *store.Store, home string, env []string) *workers.Node {
	machine := &workers.Machine{Home: home, Environ: env, Fleet: true}
	s.Vet = machine.RefuseModelKeys
	node := workers.NewNode(s, machine)
	node.Hosts.Adapter = func(events.HostKind) (host.Adapter, bool) { return noHost{}, true }
	node.Workspaces.Open = func(g *state.Goal, _ events.Runner) (workers.Workspace, error) {
		return noWorkspace{g.Head}, nil
	}
	node.Checks.Run = func(_ context.Context, job workers.CheckJob) workers.CheckResult {
		return workers.CheckResult{Run: events.Run{Command: job.Command, Status: events.Passed}}
	}
	return node
}

type noHost struct{}

func (noHost) Check(context.Context, host.Config) error { return nil }
func (noHost) Provider(host.Config) string              { return "none" }

func (noHost) Run(context.Context, host.Job) host.Outcome {
	return host.Outcome{
		Result: &events.Result{Kind: events.ValidatedProgress, Summary: payload},
		Usage:  events.Usage{InputTokens: 1200, OutputTokens: 300, Steps: 4},
	}
}

type noWorkspace struct{ head events.Tree }

func (w noWorkspace) Begin(context.Context, *state.Edits, workspace.Rules) (workspace.Start, error) {
	return workspace.Start{Base: w.head}, nil
}

func (noWorkspace) Open(context.Context, events.Tree) (workers.Files, error) { return noFiles{}, nil }

func (noWorkspace) Candidate(_ context.Context, turn *state.Turn, _ workspace.Rules) (workers.Candidate, error) {
	return workers.Candidate{Tree: turn.Work.Change.Tree}, nil
}

type noFiles struct{}

func (noFiles) Path() string                   { return "/checkout" }
func (noFiles) Ledger() string                 { return "" }
func (noFiles) Prepared(context.Context) error { return nil }
func (noFiles) Close() error                   { return nil }

// Capture reports a changed file, or else the goal would stop at a gate as stalled.
func (noFiles) Capture(context.Context, workspace.Rules) (workspace.Change, error) {
	files := []events.FileChange{{Path: "parser.go", Status: events.FileModified}}
	return workspace.Change{Change: events.Change{Tree: newTree(), Files: files, FileCount: 1}}, nil
}

func (noFiles) Inspect(context.Context, workspace.Rules) (events.Tree, []events.Violation, error) {
	return events.Tree{}, nil, nil
}

func newTree() events.Tree { return events.Tree{ID: fmt.Sprintf("%040x", rand.Uint64())} }
