package bus_test

import (
	"reflect"
	"testing"

	"loopx/bus"
	"loopx/bus/bustest"
)

func TestAReadFromNoticesIsTheSameAsFromTheLog(t *testing.T) {
	t.Parallel()
	options := bus.Options{Home: bustest.Home(t)}
	reader := bustest.Join(t, options)
	writer := bustest.Join(t, options)
	var after uint64
	// The first round is not heard at all, and the longest is more than the reader keeps.
	for _, decisions := range []int{1, 1, 3, 50, 2, 1} {
		var last uint64
		for range decisions {
			add(t, writer, decision("other", "TodoAdded"))
			last = add(t, writer, decision("g", "QuotaChecked", "TurnStarted"))
		}
		want := collect(t, reader.Read(t.Context(), "g", after))
		if got := collect(t, reader.ReadTo(t.Context(), "g", after, last)); len(got) != 2*decisions || !reflect.DeepEqual(got, want) {
			t.Fatalf("after %d, got %+v", after, got)
		}
		after = last
	}
}
