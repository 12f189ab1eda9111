package host_test

import (
	"strings"
	"testing"

	"loopx/workers/host"
)

func TestALongCommitMessageIsCutBetweenWordsAndKeptFromLoopX(t *testing.T) {
	words := strings.Repeat("word ", 398)
	message := `{"result_kind": "validated_progress", "commit_message": "` + words + `half-of-a-secret"}`
	result, failure := host.ParseMessage(message)
	if failure != nil || result.CommitMessage != words+"..." {
		t.Errorf("the message is %q (%v)", result.CommitMessage, failure)
	}
	if plain := host.EncodeResult(host.Request{}, host.Outcome{Result: &result}); strings.Contains(string(plain), "word") {
		t.Errorf("LoopX would get %s", plain)
	}
}
