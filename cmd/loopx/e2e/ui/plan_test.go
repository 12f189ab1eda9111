package ui_test

import (
	"testing"

	"loopx/cmd/loopx/loopxtest"
)

func TestAHeldPlanIsShownAndAnswered(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	const host = `result validated_progress '"plan":{"supersede":["todo-1"],"todos":[{"text":"Back <b>it</b> up"}]}'`
	w.Goal("g", append(w.Host(host), "--confirm-plan")...)
	w.Must("replan", "--constraint", "Be small")
	w.Run("run")
	p := open(w)
	p.visit("#/goals/g")
	p.sees("[data-gate=g-gate-1] ol", "Back <b>it</b> up")
	p.sees("[data-gate=g-gate-1]", "Supersedes todo-1")
	p.click("[data-gate=g-gate-1] textarea", "")
	p.press("Again")
	p.click("[data-gate=g-gate-1] button", "Send it back")
	p.lacks("main", "A plan waits for you")
	w.Run("run")
	p.click("[data-gate=g-gate-2] button", "Start the plan")
	p.sees(".todo-list", "Back <b>it</b> up")
}
