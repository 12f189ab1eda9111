package projections_test

import (
	"reflect"
	"testing"

	"loopx/events"
	"loopx/projections"
)

func TestACachedGateKeepsBothItsPlans(t *testing.T) {
	gate := projections.Gate{Plan: &projections.HeldPlan{Reason: "as it stands"}}
	gate.Gate.Plan = &events.Proposal{}
	stored, err := events.Marshal(gate)
	if err != nil {
		t.Fatal(err)
	}
	var cached projections.Gate
	if err := events.Unmarshal(stored, &cached); err != nil || !reflect.DeepEqual(cached, gate) {
		t.Errorf("got %+v, %v", cached, err)
	}
}
