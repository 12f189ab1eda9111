package aggregates_test

import (
	"strings"
	"testing"

	"loopx/aggregates"
)

func TestADeepShellLineIsRefusedInFewWords(t *testing.T) {
	t.Parallel()
	err := aggregates.CheckShellLine("accept", strings.Repeat("( ", 15_000)+"true"+strings.Repeat(" )", 15_000))
	if err == nil || !strings.Contains(err.Error(), "nested too deeply") || len(err.Error()) > 500 {
		t.Errorf("%.600v", err)
	}
}
