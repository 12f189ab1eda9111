package workers

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAPipeAmongHiddenTestsIsRefused(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := overlay(folder, t.TempDir()); err == nil || !strings.Contains(err.Error(), "pipe is not a regular file") {
		t.Errorf("got %v", err)
	}
}
