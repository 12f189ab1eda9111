package hosttest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// OutsideTmp returns a new folder outside /tmp. As HOME, a sandboxed agent cannot write to it.
func OutsideTmp(tb testing.TB) string {
	tb.Helper()
	dir := must[string](tb)(os.MkdirTemp("/var/tmp", "loopx-test-")) //nolint:usetesting // TempDir is under /tmp.
	tb.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Script writes a shell script to path, and returns path.
func Script(tb testing.TB, path, body string) string {
	tb.Helper()
	// A child forked by a parallel test would hold the file open for writing, and running it fail.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		tb.Fatal(err)
	}
	return path
}

// Vectors decodes the rows of a file of conformance data, which is kept beside the repository.
// It skips the test where that folder is absent.
func Vectors[T any](tb testing.TB, name string) []T {
	tb.Helper()
	var rows []T
	for line := range bytes.Lines(must[[]byte](tb)(os.ReadFile(filepath.Join(VectorDir(tb), name)))) {
		var row T
		if err := json.Unmarshal(line, &row); err != nil {
			tb.Fatal(err)
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		tb.Fatalf("%s has no rows", name)
	}
	return rows
}

// VectorDir returns the folder of conformance data, or skips the test.
func VectorDir(tb testing.TB) string {
	tb.Helper()
	root := must[string](tb)(os.Getwd())
	for ; root != "/"; root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
	}
	dir := filepath.Join(root, "../shared/vectors")
	if _, err := os.Stat(dir); err != nil {
		tb.Skip("there is no ../shared/vectors beside the repository")
	}
	return dir
}
