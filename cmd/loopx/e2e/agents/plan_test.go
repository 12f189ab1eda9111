package agents_test

import (
	"testing"

	"loopx/cmd/loopx/loopxtest"
	"loopx/cmd/loopx/mcpserver"
)

func TestAHeldPlanIsInTheStatus(t *testing.T) {
	t.Parallel()
	w := loopxtest.New(t)
	const host = `result validated_progress '"plan":{"supersede":["todo-1"],"todos":[{"text":"Back it up"}]}'`
	w.Goal("g", append(w.Host(host), "--confirm-plan")...)
	w.Must("replan", "--constraint", "Be small")
	w.Run("run")
	plan := call[mcpserver.Status](connect(w, nil, ""), "get_status", g).Gates[0].Plan
	if plan == nil || plan.Todos[0].Text != "Back it up" || plan.Supersedes[0].ID != "todo-1" {
		t.Errorf("the plan is %+v", plan)
	}
}
