package fleet_test

import (
	"syscall"
	"testing"

	"loopx/bus"
	"loopx/events"
)

func TestAWorkerReviewsAndADeadOnesReviewIsTakenOver(t *testing.T) {
	t.Parallel()
	f := onCluster(t)
	f.join(bus.Scheduler)
	validator := f.join(bus.Validator)
	first := f.join(bus.Worker)
	review := f.latch("review")
	const script = `if [ $LOOPX_TURN_ID = g-turn-1-review ]; then
  [ -e "$WORLD/free" ] || hold review
  [ -e a ] && result validated_progress '"summary":"Read it","review":{"verdict":"approve"}'
  exit
fi
echo >a`
	f.start("a", script, "--review", "on")
	review.reached()
	f.free()
	first.Stop(syscall.SIGKILL)
	review.left()
	second := f.join(bus.Worker)
	f.finish()

	f.equal("what the dead worker appended", f.appended(first), "[TurnClaimed ResultParsed ReviewClaimed]")
	f.equal("what the next worker appended", f.appended(second), "[ReviewClaimed Reviewed]")
	f.equal("what the validator appended", f.appended(validator), "[ValidationClaimed Validated]")
	f.equal("the attempt that reviewed", await[*events.Reviewed](f, 1).Attempt, "2")
	f.equal("the outcomes", f.outcomes(), "[accepted]")
	f.equal("the proof", await[*events.TodoCompleted](f, 1).Proof, "[reviewed]")
}
