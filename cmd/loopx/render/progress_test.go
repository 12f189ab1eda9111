package render_test

import (
	"strings"
	"testing"

	"loopx/aggregates/state"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/workers"
	"loopx/workers/host"
)

func TestAStepAfterTheRunLeavesNoBarOnTheScreen(t *testing.T) {
	var shown strings.Builder
	head := &store.Head{Goal: &state.Goal{}}
	progress := render.NewProgress(&render.Terminal{Writer: &shown, Interactive: true}, nil, head)
	progress.Close()
	progress.Step("", host.Step{Kind: workers.StepNote, Text: "checking the work"})
	if !strings.HasSuffix(shown.String(), "checking the work\n") {
		t.Errorf("the next message would follow %q", &shown)
	}
}
