package operator_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/cmd/loopx/operator"
	"loopx/events"
	"loopx/replay"
	"loopx/workers"
	"loopx/workers/workspace"
)

type copiedBlobs map[events.Digest][]byte

func (c copiedBlobs) PutBlob(_ context.Context, content []byte) (events.Digest, error) {
	c[events.DigestOf(content)] = content
	return events.DigestOf(content), nil
}

func (c copiedBlobs) Blob(_ context.Context, digest events.Digest) ([]byte, error) {
	if content, found := c[digest]; found {
		return content, nil
	}
	return nil, bus.ErrNoBlob
}

func TestRecheckTakesNoOtherTreeForASnapshot(t *testing.T) {
	t.Parallel()
	ok := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	machine := &workers.Machine{Home: t.TempDir(), Environ: []string{"PATH=" + os.Getenv("PATH")}}
	rechecker := operator.Rechecker{Node: workers.NewNode(nil, machine)}
	g := &state.Goal{ID: "g", Settings: aggregates.DefaultSettings()}
	runner := &g.Settings.Runner
	ok(machine.Locate(runner, t.TempDir()))
	directory, err := workspace.OpenDirectory(machine.Home, runner.Project)
	ok(err)
	var snapshots []replay.Snapshot
	for _, file := range [][2]string{{".env", "A=1"}, {"state", "red"}, {"state", "green"}} {
		ok(os.WriteFile(filepath.Join(runner.Project, file[0]), []byte(file[1]), 0o600))
		tree, err := directory.Snapshot(t.Context(), workspace.Rules{})
		ok(err)
		snapshots = append(snapshots, replay.Snapshot{Tree: tree, Runner: runner})
	}
	blobs := copiedBlobs{}
	copies, err := rechecker.CopySnapshots(t.Context(), g, snapshots, blobs)
	ok(err)
	empty, red, green := copies[0], copies[1], copies[2]
	// This proof leads from the green tree to the red snapshot, truthfully.
	bridge, err := directory.Prove(snapshots[1].Tree, green.Tree)
	ok(err)
	bridged, _ := blobs.PutBlob(t.Context(), bridge)

	run := &events.Run{Command: events.Command{Shell: "grep -q green state"}, Status: events.Passed}
	turn := &state.Turn{ID: "g-turn-1", Spec: state.Spec{Settings: g.Settings}}
	turn.Check.Verdict = &events.Verdict{Tree: snapshots[1].Tree, Run: run}
	claimed := replay.Judgement{Goal: g, Turn: turn}
	recheck := func(tree events.Tree, proof events.Digest) (operator.Rechecked, error) {
		return rechecker.Recheck(
			t.Context(),
			claimed,
			operator.Trees{Blob: blobs.Blob, Copies: replay.Copies{{Snapshot: red.Snapshot, Tree: tree, Proof: proof}}},
		)
	}
	if result, err := recheck(
		red.Tree,
		red.Proof,
	); err != nil || result.Same ||
		!slices.Equal(result.LeftOut, []string{".env"}) {
		t.Errorf("the true copy: %+v, %v", result, err)
	}
	for _, proof := range []events.Digest{red.Proof, green.Proof, empty.Proof, bridged} {
		if result, err := recheck(green.Tree, proof); err == nil || !strings.Contains(err.Error(), "is not a copy") {
			t.Errorf("another tree: %+v, %v", result, err)
		}
	}
}
