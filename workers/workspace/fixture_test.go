package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"loopx/events"
)

func TestMain(m *testing.M) {
	// Whoever runs the tests keeps their own git settings out of them.
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.DevNull} {
		os.Setenv(name, value)
	}
	m.Run()
}

// must unwraps a result whose failure makes the rest of a test pointless.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sh runs a script as a user or an agent would.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TEMPLATE_DIR=",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const (
	plainProject = `mkdir src tests; echo a > src/a.txt; echo b > src/b.txt; echo t > tests/a_test.txt; echo check > check.sh
		echo '{"scripts":{"test":"node --test"}}' > package.json; printf '.env\n*.log\nbuild/\n' > .gitignore
		echo KEY=1 > .env; chmod 600 .env; echo old > run.log
		`
	gitProject = plainProject + `git init -q -b main; mkdir .git/hooks .git/info; git add -A; git commit -qm first
		`
	oddFiles = `mkdir -p "文档 目录"; echo 你好 > "文档 目录/说明.txt"; echo dash > ./-rf; echo nl > 'two
lines'; echo q > 'q"uote\'; printf 'a\r\nb' > crlf.txt; echo '#!/bin/sh' > run.sh; chmod +x run.sh; ln -s src/a.txt link; : > empty
		`
)

type fixture struct {
	*Directory
	t             testing.TB
	home, project string
}

func setup(t testing.TB, script string) *fixture {
	t.Helper()
	f := &fixture{t: t, home: t.TempDir(), project: filepath.Join(resolve("", t.TempDir()), "我的 project")}
	if err := os.Mkdir(f.project, 0o755); err != nil {
		t.Fatal(err)
	}
	f.sh(script)
	return f.reopen()
}

// reopen forgets what only this process knew.
func (f *fixture) reopen() *fixture {
	f.Directory = must(OpenDirectory(f.home, f.project))
	return f
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	return sh(f.t, f.project, script)
}

// settle waits until a file is old enough to be cached.
func (f *fixture) settle(file string) {
	for !stampAt(filepath.Join(f.project, file)).settled(time.Now()) {
		time.Sleep(5 * time.Millisecond)
	}
}

func (f *fixture) turn(rules Rules, script string) (events.Span, Change) {
	f.t.Helper()
	base := must(f.Snapshot(f.t.Context(), rules))
	f.sh(script)
	change := must(f.reopen().Capture(f.t.Context(), base, rules))
	return events.Span{From: base, To: change.Tree}, change
}

// contentsOf describes every file outside .git folders, independently of the code under test.
func contentsOf(t testing.TB, root string) string {
	t.Helper()
	var lines []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			lines = append(lines, fmt.Sprintf("%q -> %s", path[len(root):], must(os.Readlink(path))))
		case entry.Type().IsRegular():
			lines = append(lines, fmt.Sprintf("%q %v %q", path[len(root):], must(entry.Info()).Mode(), must(os.ReadFile(path))))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(lines, "\n")
}

func filesOf(change Change) string {
	var files []string
	for _, file := range change.Files {
		files = append(files, string(file.Status[:1])+":"+file.Path)
	}
	return strings.Join(files, " ")
}

func violationsOf(violations []events.Violation) string {
	var found []string
	for _, v := range violations {
		found = append(found, v.Path+":"+string(v.Rule))
	}
	return strings.Join(found, " ")
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func refused(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one that says %q", err, words)
	}
}

// memoryBlobs stands for the bus, which this package may not import.
type memoryBlobs struct {
	mu    sync.Mutex
	blobs map[events.Digest][]byte
}

func newBlobs() *memoryBlobs { return &memoryBlobs{blobs: map[events.Digest][]byte{}} }

func (m *memoryBlobs) PutBlob(_ context.Context, content []byte) (events.Digest, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blobs[events.DigestOf(content)] = content
	return events.DigestOf(content), nil
}

func (m *memoryBlobs) Blob(_ context.Context, digest events.Digest) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if content, ok := m.blobs[digest]; ok {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

func (m *memoryBlobs) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.blobs)
}
