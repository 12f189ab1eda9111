package operator_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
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

func (c copiedBlobs) PutBlobFrom(_ context.Context, content *io.SectionReader) (events.Digest, error) {
	whole, err := io.ReadAll(content)
	c[events.DigestOf(whole)] = whole
	return events.DigestOf(whole), err
}

func (c copiedBlobs) ReadBlob(_ context.Context, digest events.Digest, read func(io.Reader, int64) error) error {
	if content, found := c[digest]; found {
		return read(bytes.NewReader(content), int64(len(content)))
	}
	return bus.ErrNoBlob
}

func TestRecheckTakesNoOtherTreeForTheJudgedOne(t *testing.T) {
	t.Parallel()
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	machine := &workers.Machine{Home: t.TempDir(), Environ: []string{"PATH=" + os.Getenv("PATH")}}
	g := &state.Goal{ID: "g", Settings: aggregates.DefaultSettings()}
	runner := &g.Settings.Runner
	ok(machine.Locate(runner, t.TempDir()))
	trees := workspace.Open(workspace.Source{Home: machine.Home, GoalID: g.ID, Project: runner.Project})
	var judged []replay.LocalTree
	for _, colour := range []string{"red", "green"} {
		ok(os.WriteFile(filepath.Join(runner.Project, "state"), []byte(colour), 0o600))
		look, err := trees.Look(t.Context(), events.Tree{}, nil)
		ok(err)
		judged = append(judged, replay.LocalTree{Tree: look.Tree, Runner: runner})
	}
	blobs := copiedBlobs{}
	copies, err := operator.Exporter{Home: machine.Home, GoalID: g.ID}.Copy(t.Context(), judged, blobs)
	ok(err)
	red, green := copies[0].Tree, copies[1].Tree

	run := &events.Run{Command: events.Command{Shell: "grep -q green state"}, Status: events.Passed}
	turn := &state.Turn{ID: "g-turn-1", Spec: state.Spec{Settings: g.Settings}}
	turn.Check.Verdict = &events.Verdict{Tree: judged[0].Tree, Run: run}
	rechecker := operator.Rechecker{Node: workers.NewNode(nil, machine)}
	recheck := func(tree events.Tree) (operator.Rechecked, error) {
		record := operator.Record{BlobReader: blobs, Copies: replay.Copies{{Of: red.ID, Tree: tree}}}
		return rechecker.Recheck(t.Context(), replay.Judgement{Goal: g, Turn: turn}, record)
	}
	result, err := recheck(red)
	if err != nil || result.Same || result.Checks[0].Now.Status != events.NotPassed {
		t.Errorf("the true tree: %+v, %v", result, err)
	}
	for want, tree := range map[string]events.Tree{"is not a copy": green, "holds tree": {ID: red.ID, Pack: green.Pack}} {
		if result, err := recheck(tree); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("another tree: %+v, %v", result, err)
		}
	}
}
