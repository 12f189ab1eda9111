package bus

import (
	"context"
	"testing"
)

// The head of a damaged leader, or of a log that has just got its first message, is only a sequence.
func TestAHeadWithoutItsMessageIsNotWitnessed(t *testing.T) {
	t.Parallel()
	get := func(_ context.Context, _ string, q query) (stored, error) {
		return stored{Subject: eventPrefix + "g.GoalCreated.default", Sequence: q.From, Data: []byte("event")}, nil
	}
	w := &witness{file: seenFile(Options{Home: t.TempDir(), Server: "a server"})}
	id := newLogID()
	for range 2 {
		if err := w.checkSeen(t.Context(), id, get); err != nil {
			t.Fatal(err)
		}
		w.read(stored{Sequence: 1})
	}
}
