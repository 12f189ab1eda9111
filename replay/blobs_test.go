package replay

import (
	"slices"
	"testing"

	"loopx/events"
)

func TestTheOutputOfASetupInTheDirectoryIsABlobOfTheGoal(t *testing.T) {
	written := events.Event{Data: &events.WrittenBack{Setup: &events.Run{Output: "printed"}}}
	if got := blobsOf(written); !slices.Equal(got, []Blob{{Digest: "printed", Kind: Output}}) {
		t.Errorf("the event names %v", got)
	}
}
