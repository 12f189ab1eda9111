package bus_test

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"loopx/bus"
	"loopx/bus/bustest"
)

func TestAStoreOfAnotherHomeIsNamedAndThenSalvaged(t *testing.T) {
	t.Parallel()
	slow(t)
	home, _, _ := filledHome(t)
	other, whole, digests := filledHome(t)
	check(t, os.RemoveAll(filepath.Join(home, bus.StorePath)))
	check(t, os.Rename(filepath.Join(other, bus.StorePath), filepath.Join(home, bus.StorePath)))
	_, err := visit(t, home, digests)
	wantError(t, err, bus.ErrDamaged)
	_, err = bus.SalvageHome(t.Context(), home, settleNothing)
	check(t, err)
	if held, err := visit(t, home, digests); err != nil || !reflect.DeepEqual(held, whole) {
		t.Fatalf("%v, with %d messages", err, len(held.log))
	}
}

func TestAStreamOfWhichNothingCanBeReadIsKept(t *testing.T) {
	t.Parallel()
	home, _, _ := filledHome(t)
	check(t, os.RemoveAll(filepath.Join(home, "seen")))
	for _, path := range []string{logBlock(home), filepath.Join(logBlock(home), "..", "..", "meta.inf")} {
		check(t, os.WriteFile(path, bytes.Repeat([]byte("unknown "), 100), 0o600))
	}
	store := filepath.Join(home, bus.StorePath)
	before := bustest.FilesUnder(t, store)
	_, err := visit(t, home, nil)
	if !errors.Is(err, bus.ErrDamaged) || !maps.Equal(before, bustest.FilesUnder(t, store)) {
		t.Fatalf("the files changed, or the error names no damage: %v", err)
	}
	_, err = bus.SalvageHome(t.Context(), home, settleNothing)
	check(t, err)
	_, err = visit(t, home, nil)
	check(t, err)
}
