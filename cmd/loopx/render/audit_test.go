package render_test

import (
	"strings"
	"testing"

	"loopx/aggregates/state"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/replay"
)

func TestARecheckNamesThePathsThatAnExportOpens(t *testing.T) {
	turn := &state.Turn{}
	turn.Settings.Allow = []string{"~/.ssh"}
	turn.Check.Verdict = &events.Verdict{Run: &events.Run{}}
	var shown strings.Builder
	terminal := render.Terminal{Writer: &shown}
	terminal.RecheckCommands(replay.Judgement{Turn: turn}, false)
	if !strings.Contains(shown.String(), "~/.ssh") {
		t.Errorf("the person is asked with:\n%s", &shown)
	}
}
