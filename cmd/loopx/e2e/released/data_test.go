// Package released holds every later build to the goals that a released one wrote. See README.md.
package released

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/cmd/loopx/loopxtest"
)

const (
	release = "46e4ebf"
	data    = "testdata/" + release

	// sumsDigest pins SHA256SUMS, which pins the rest. Users have goals like these, so it never changes.
	sumsDigest = "0fb70e63152ef36242c70ab8fd94e2aaa3cf6841d8a0ae93ae66ca111fe4de05"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

func TestDataIsUnchanged(t *testing.T) {
	sums := read(t, filepath.Join(data, "SHA256SUMS"))
	if digest(sums) != sumsDigest {
		t.Fatal("SHA256SUMS has changed: restore it, since the data is never rewritten")
	}
	unseen := map[string]string{"SHA256SUMS": sumsDigest}
	for line := range strings.Lines(string(sums)) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		unseen[name] = sum
	}
	err := fs.WalkDir(os.DirFS(data), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if digest(read(t, filepath.Join(data, name))) != unseen[name] {
			t.Errorf("%s was changed or added", name)
		}
		delete(unseen, name)
		return nil
	})
	check(t, err)
	for name := range unseen {
		t.Errorf("%s is missing", name)
	}
}

// The lists are spelt out, and the exports read directly, because the product's own types move on.
func TestDataHoldsAllOfSchemaOne(t *testing.T) {
	skipIfShort(t)
	var types, outcomes, gates, purposes []string
	for _, goal := range recordedGoals(t) {
		for _, event := range storedEvents(t, goal.export(t)) {
			types = append(types, event.Type)
			switch event.Type {
			case "TurnEnded":
				outcomes = append(outcomes, event.Data.Outcome)
			case "GateOpened":
				gates = append(gates, event.Data.Kind)
			case "TurnStarted", "CheckStarted":
				purposes = append(purposes, event.Data.Purpose)
			}
		}
	}
	sameSet(t, "event types", types, `
		GoalCreated GoalConfigured GoalStarted GoalPaused GoalResumed GoalCancelled GoalCompleted GoalReopened
		GoalImported BlobPurged GateOpened GateAnswered GateClosed
		TodoAdded TodoEdited TodoCompleted TodoCancelled TodoReopened EditsShelved
		DecisionRecorded ConstraintAdded PlanRequested Planned Replanned
		QuotaChecked TurnStarted TurnClaimed ResultParsed TurnFailed TurnCancelled ValidationClaimed Validated
		HeadMoved TurnEnded QuotaDebited TurnUndone CheckStarted Checked CheckEnded`)
	sameSet(t, "outcomes", outcomes, "accepted refused stale violated stopped failed outage blocked abandoned")
	sameSet(t, "gates", gates, "question iteration_failed stalled failing crashing violation environment outage")
	sameSet(t, "purposes", purposes, "work repair planning todo_complete done_when sync")
}

func sameSet(t *testing.T, what string, got []string, words string) {
	t.Helper()
	slices.Sort(got)
	got = slices.Compact(got)
	want := strings.Fields(words)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

type storedEvent struct {
	Type string `msgpack:"type"`
	Data struct {
		Outcome string `msgpack:"outcome"`
		Kind    string `msgpack:"kind"`
		Purpose string `msgpack:"purpose"`
	} `msgpack:"data"`
}

// storedEvents reads the events of an export of format 1.
func storedEvents(t *testing.T, export []byte) []storedEvent {
	t.Helper()
	var log []storedEvent
	archive := tar.NewReader(bytes.NewReader(export))
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return log
		}
		check(t, err)
		if strings.HasPrefix(entry.Name, "events/") {
			log = append(log, decodeEvents(t, archive)...)
		}
	}
}

func decodeEvents(t *testing.T, entry io.Reader) []storedEvent {
	t.Helper()
	var log []storedEvent
	decoder := msgpack.NewDecoder(entry)
	for {
		var kind, queue string
		var body []byte
		err := decoder.DecodeMulti(&kind, &queue, &body)
		if errors.Is(err, io.EOF) {
			return log
		}
		check(t, err)
		var event storedEvent
		check(t, msgpack.Unmarshal(body, &event))
		log = append(log, event)
	}
}

func (g recordedGoal) export(t *testing.T) []byte {
	t.Helper()
	packed := read(t, filepath.Join(data, "exports", g.ID+".tar.gz"))
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	export, err := io.ReadAll(reader)
	check(t, err)
	return export
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("goes through every released goal")
	}
}
