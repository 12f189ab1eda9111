package loopxtest

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// OnSmallDisk is New with the home on a disk of its own. It skips the test if none can be mounted.
func OnSmallDisk(t testing.TB, mebibytes int) *World {
	t.Helper()
	w := New(t)
	if err := os.Mkdir(w.Home, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mount("tmpfs", w.Home, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=0700", mebibytes)); err != nil {
		t.Skipf("a small disk takes the right to mount one: %v", err)
	}
	t.Cleanup(func() {
		StopBus(w.Home)
		_ = syscall.Unmount(w.Home, syscall.MNT_DETACH)
	})
	return w
}
