package ui_test

import (
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestWorkThatAReviewerRefusesCanBeAccepted(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	const host = `if grep -q 'Review a change'; then
	result validated_progress '"review":{"verdict":"revise","findings":["It is only a stub."]}'; exit
fi
echo more >> feature; result validated_completion`
	w.Goal("g", append(w.Host(host), "--review", "on", "--validate", "test -f feature")...)
	w.Run("run")
	p := open(w)
	p.visit("#/goals/g?turn=g-turn-1")
	p.sees(".drawer", "Sent back")
	p.click(".tabs button", "Validator")
	p.sees(".drawer", "A second time")
	p.visit("#/goals/g")
	p.lacks(".drawer[open]", "")
	p.sees("[data-gate=g-gate-1]", "The reviewer keeps sending the work back")
	p.click("[data-gate=g-gate-1] button", "Accept the changes")
	p.lacks("main", "The reviewer keeps sending the work back")
	w.Must("run")
	p.sees(".todo-list", "Done, ")
}
