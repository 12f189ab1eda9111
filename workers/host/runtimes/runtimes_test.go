package runtimes_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"loopx/workers/host/hosttest"
	"loopx/workers/host/runtimes"
	"loopx/workers/proc"
)

func TestMain(m *testing.M) {
	proc.RunHelper()
	os.Exit(m.Run())
}

// These tests put scripts in place of node and npm, to count and to break their runs. The real
// installers fill the cache that every test of a real host uses.
func newCache(t *testing.T, version, npm string) (cache runtimes.Cache, bin string) {
	bin = t.TempDir()
	hosttest.Script(t, filepath.Join(bin, "node"), `echo "`+version+` $0"`)
	hosttest.Script(t, filepath.Join(bin, "npm"), "PATH=/usr/bin:/bin; echo run >> "+bin+"/runs; mkdir node_modules; "+npm)
	return runtimes.Cache{Dir: filepath.Join(t.TempDir(), "缓存 dir"), Env: []string{"PATH=" + bin}}, bin
}

var bundle = runtimes.Bundle{Name: "thing", Lock: []byte("{}")}

func TestManyAtOnceInstallOnce(t *testing.T) {
	cache, bin := newCache(t, "22.19.0", "touch node_modules/whole")
	var installs sync.WaitGroup
	for range 8 {
		installs.Go(func() {
			dir, err := cache.Ensure(t.Context(), bundle)
			if _, missing := os.Stat(filepath.Join(dir, "node_modules/whole")); err != nil || missing != nil {
				t.Error(err, missing)
			}
		})
	}
	installs.Wait()
	if runs, _ := os.ReadFile(filepath.Join(bin, "runs")); string(runs) != "run\n" {
		t.Errorf("npm's runs: %q", runs)
	}
}

func TestAKilledInstallIsMadeAgain(t *testing.T) {
	cache, bin := newCache(t, "24.0.0", "touch node_modules/half; echo no space left; kill -9 $$")
	if _, err := cache.Ensure(t.Context(), bundle); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("got %v", err)
	}
	dir, installed := cache.Path(bundle)
	// This is what remains if loopx itself is killed.
	if err := os.MkdirAll(filepath.Join(dir, "staging/node_modules/half"), 0o700); err != nil || installed {
		t.Fatal(err, installed)
	}
	hosttest.Script(t, filepath.Join(bin, "npm"), "/bin/mkdir -p node_modules/whole")
	if _, err := cache.Ensure(t.Context(), bundle); err != nil {
		t.Fatal(err)
	}
	if packages, _ := os.ReadDir(filepath.Join(dir, "node_modules")); len(packages) != 1 || packages[0].Name() != "whole" {
		t.Errorf("got %v", packages)
	}
}

func TestAnOldNodeSaysWhatToInstall(t *testing.T) {
	for _, version := range []string{"20.19.0", "22.18.9"} {
		cache, _ := newCache(t, version, "")
		_, err := cache.Ensure(t.Context(), bundle)
		if !errors.Is(err, runtimes.ErrNoNode) || !strings.Contains(err.Error(), version) {
			t.Errorf("got %v", err)
		}
	}
}

func TestANodeThatHasGoneIsReplaced(t *testing.T) {
	cache, bin := newCache(t, "24.0.0", "")
	other, otherBin := newCache(t, "25.1.0", "")
	other.Dir = cache.Dir
	if _, err := cache.Ensure(t.Context(), bundle); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(bin); err != nil {
		t.Fatal(err)
	}
	if _, err := other.Ensure(t.Context(), bundle); err != nil {
		t.Fatal(err)
	}
	link, _ := cache.Node()
	if target, _ := os.Readlink(link); target != filepath.Join(otherBin, "node") {
		t.Errorf("Node is %q", target)
	}
}
