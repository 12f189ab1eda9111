package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// project is a person's directory, and the trees of one goal in it.
type project struct {
	*Trees
	t testing.TB
}

func newProject(t testing.TB, script string) *project {
	t.Helper()
	dir := filepath.Join(resolve("", t.TempDir()), "我的 project")
	p := &project{Open(Source{Home: t.TempDir(), GoalID: "g", BusID: "bus", Project: dir}), t}
	p.ok(os.Mkdir(dir, 0o755))
	p.sh(script)
	return p
}

// orPanic unwraps a result whose failure makes the rest of a test pointless.
func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *project) ok(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) same(what string, got, want any) {
	p.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		p.t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (p *project) refused(err error, words string) {
	p.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		p.t.Errorf("got the error %v, want one that says %q", err, words)
	}
}

// sh runs a script as the person would.
func (p *project) sh(script string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), "sh", "-ec", "umask 022\n"+script)
	cmd.Dir = p.Project
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "LC_ALL=C",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p *project) look() events.Tree { return orPanic(p.Look(p.t.Context(), events.Tree{}, nil)).Tree }

// change keeps a tree with some files changed: "path=content", "path*=executable", "path@=target" or "-path".
func (p *project) change(base events.Tree, changes ...string) events.Tree {
	lock, ids, err := p.use(p.t.Context(), base)
	p.ok(err)
	defer lock.Close()
	var edits []gitstore.Edit
	for _, change := range changes {
		name, content, written := strings.Cut(change, "=")
		if !written {
			edits = append(edits, gitstore.Edit{Path: name[1:]})
			continue
		}
		node := gitstore.Node{Mode: gitstore.File, ID: orPanic(p.store.Write(gitstore.Blob, []byte(content)))}
		switch name[len(name)-1] {
		case '*':
			node.Mode = gitstore.Executable
		case '@':
			node.Mode = gitstore.Symlink
		}
		edits = append(edits, gitstore.Edit{Path: strings.TrimRight(name, "*@"), To: node})
	}
	return orPanic(p.keep(p.t.Context(), orPanic(p.store.Apply(ids[0], edits)), base))
}

func (p *project) work(base events.Tree, changes ...string) events.Span {
	return events.Span{From: base, To: p.change(base, changes...)}
}

// files describes a tree as "path=content" words.
func (p *project) files(tree events.Tree) string {
	lock, ids, err := p.use(p.t.Context(), tree)
	p.ok(err)
	defer lock.Close()
	var words []string
	for _, edit := range orPanic(p.store.Diff(gitstore.ID{}, ids[0])) {
		words = append(words, edit.Path+"="+string(orPanic(p.store.Read(gitstore.Blob, edit.To.ID))))
	}
	return strings.Join(words, " ")
}

// onDisk describes the directory likewise, with its links and empty folders.
func (p *project) onDisk() string {
	var words []string
	p.ok(filepath.WalkDir(p.Project, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, p.Project+"/")
		switch {
		case err != nil || path == p.Project:
			return err
		case name == ".git":
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			words = append(words, name+"@="+orPanic(os.Readlink(path)))
		case !entry.IsDir():
			words = append(words, name+"="+string(orPanic(os.ReadFile(path))))
		case len(orPanic(os.ReadDir(path))) == 0:
			words = append(words, name+"/")
		}
		return nil
	}))
	return strings.Join(words, " ")
}

// snapshot stores files as schema 1 did, with *.log ignored and only "kept.log" and "id_dsa" tracked.
func (p *project) snapshot(files events.Tree, opaque ...string) events.Tree {
	view := map[string]any{
		"Prefix": "", "Ignores": map[string]string{"": "*.log"}, "Tracked": []string{"id_dsa", "kept.log"},
		"Protected": []string{"x"}, "Skip": nil,
	}
	edits := []gitstore.Edit{
		{Path: "files", To: gitstore.Folder(orPanic(gitstore.ParseID(files.ID)))},
		{Path: "view", To: gitstore.Node{
			Mode: gitstore.File, ID: orPanic(p.store.Write(gitstore.Blob, orPanic(msgpack.Marshal(view)))),
		}},
	}
	for _, file := range opaque {
		node := gitstore.Node{Mode: gitstore.Opaque, ID: gitstore.ID{1}}
		edits = append(edits, gitstore.Edit{Path: "files/" + file, To: node})
	}
	return events.Tree{ID: orPanic(p.store.Apply(gitstore.ID{}, edits)).String(), Snapshot: true}
}

func (p *project) objectFile(content string) string {
	id := gitstore.Hash(gitstore.Blob, []byte(content)).String()
	return filepath.Join(p.store.Dir, "objects", id[:2], id[2:])
}

func TestMergeAndCarry(t *testing.T) {
	t.Parallel()
	const lines = "1\n2\n3\n4\n5\n6\n7\n8\n"
	p := newProject(t, "")
	base := p.change(events.Tree{}, "a="+lines, "b=b\n", "c=c")
	ours := p.change(base, "-a", "moved="+lines, "b=one\n", "d=file")

	clean := orPanic(p.Merge(t.Context(), ours, p.work(base, "a="+lines+"9\n")))
	p.same("follows a rename", p.files(clean.Base), "b=one\n c=c d=file moved="+lines+"9\n")
	conflict := orPanic(p.Merge(t.Context(), ours, p.work(base, "b=two\n")))
	p.same("conflicts", conflict.Conflicts, "[b]")
	const markers = "<<<<<<< current\none\n=======\ntwo\n>>>>>>> incoming"
	p.same("markers", strings.Contains(p.files(conflict.Base), markers), true)

	carried := orPanic(p.Carry(t.Context(), ours, p.work(base, "a="+lines+"9\n", "b=two\n", "c=new", "d/e=folder")))
	p.same("carried", p.files(carried), "b=one\n c=new d=file moved="+lines+"9\n")
	nothing := orPanic(p.Merge(t.Context(), p.change(base, "-a"), p.work(base, "-b", "-c")))
	p.same("a merge that leaves nothing", p.files(nothing.Base), "")
}

func TestMergeOfDifferentPathsNeedsNoGit(t *testing.T) {
	p := newProject(t, "")
	t.Setenv("PATH", "")
	base := p.change(events.Tree{}, "d/a=1", "d/b=1", "same=1")
	ours := p.change(base, "d/a=2", "same=2")
	merged := orPanic(p.Merge(t.Context(), ours, p.work(base, "-d/b", "d/b/c=3", "same=2")))
	p.same("merged", p.files(merged.Base), "d/a=2 d/b/c=3 same=2")
}

func TestMergeKeepsLargeFilesFromGit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	large := strings.Repeat("line\n", gitstore.MaxMerged/5+1)
	base := p.change(events.Tree{}, "both="+large, "one="+large)
	ours := p.change(base, "both=first\n"+large)
	merged := orPanic(p.Merge(t.Context(), ours, p.work(base, "both="+large+"last\n", "one=small")))
	p.same("conflicts", merged.Conflicts, "[both]")
	p.same("tree", merged.Base, p.change(ours, "one=small"))
}

func TestSnapshotsReadAsPlainFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	files := p.change(events.Tree{}, "a=1", "d/x.log=1", "kept.log=1", "id_rsa=1", "id_dsa=1")
	old := p.snapshot(files, "huge")
	p.same("files", p.files(old), "a=1 id_dsa=1 kept.log=1")
	later := p.snapshot(p.change(files, "a=2"))
	merged := orPanic(p.Merge(t.Context(), old, events.Span{From: old, To: later})).Base
	p.same("a merge is plain", merged, p.change(old, "a=2"))
	p.same("and so marked", merged.Snapshot, false)
}

func TestDamagedObjectsAreStoredAgain(t *testing.T) {
	t.Parallel()
	for _, damage := range [][]byte{nil, make([]byte, 30)} {
		p := newProject(t, "printf content > a")
		tree := p.look()
		p.ok(os.WriteFile(p.objectFile("content"), damage, 0o600))
		p.ok(os.WriteFile(filepath.Join(p.store.Dir, "HEAD"), damage, 0o600))
		p.same("written again", p.files(p.change(tree, "b=content")), "a=content b=content")

		// An object of a tree that was never kept is not taken on trust either.
		blob := orPanic(p.store.Write(gitstore.Blob, []byte("new")))
		unkept := orPanic(p.store.WriteTree(gitstore.Entries{"c": {Mode: gitstore.File, ID: blob}}))
		p.ok(os.WriteFile(p.objectFile("new"), damage, 0o600))
		_, err := p.keep(t.Context(), unkept, tree)
		p.same("keep", errors.Is(err, ErrNoSnapshot), true)
		p.same("git still opens the store", orPanic(p.store.Git().Holds(t.Context(), "cat-file", "-e", tree.ID)), true)
	}
}

func TestInherit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	tree := p.change(events.Tree{}, "a=1")
	moved := &project{Open(Source{Home: p.Home, GoalID: "g", Project: t.TempDir()}), t}
	_, _, err := moved.use(t.Context(), tree)
	p.same("before", errors.Is(err, ErrNoSnapshot), true)
	p.ok(moved.Inherit(p.Project))
	p.same("after", moved.files(tree), "a=1")
}

func TestCollect(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	needed := p.change(events.Tree{}, "a=needed")
	p.change(needed, "b=spare")
	running := &project{Open(Source{Home: p.Home, GoalID: "running", BusID: "bus", Project: p.Project}), t}
	unnamed := running.change(needed, "c=no event names this yet")
	needs := Needs{Trees: []events.Tree{needed}, Finished: []string{"g"}}

	other := Open(Source{Home: p.Home, BusID: "other", Project: p.Project})
	p.same("on another bus", orPanic(other.Collect(t.Context(), needs, true)), 0)
	size := orPanic(p.Collect(t.Context(), needs, false))
	p.same("something to free", size > 0, true)

	lock, _, err := running.use(t.Context())
	p.ok(err)
	soon, cancel := context.WithTimeout(t.Context(), 5*lockPoll)
	defer cancel()
	_, err = p.Collect(soon, needs, true)
	p.same("waits while the store is in use", errors.Is(err, context.DeadlineExceeded), true)
	p.ok(lock.Close())

	p.same("freed", orPanic(p.Collect(t.Context(), needs, true)), size)
	p.same("left", orPanic(p.Collect(t.Context(), needs, false)), 0)
	p.same("pinned", p.files(unnamed), "a=needed c=no event names this yet")
	_, err = os.Stat(p.objectFile("spare"))
	p.same("spare", errors.Is(err, fs.ErrNotExist), true)
}

func TestLineEndsAreConvertedAcrossChunks(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	unix := bytes.Repeat([]byte("a\rbc\n\n"), 300_000)
	node := gitstore.Node{Mode: gitstore.File, ID: orPanic(p.store.Write(gitstore.Blob, unix))}
	dos := orPanic(orPanic(endingsOf(p.store, node)).withCRLF(p.store, node.ID))
	p.same("CRLF", dos, gitstore.Hash(gitstore.Blob, bytes.ReplaceAll(unix, []byte("\n"), []byte("\r\n"))))
}

// BenchmarkKeep keeps one changed file of 10,000, and the first tree of them.
func BenchmarkKeep(b *testing.B) {
	var files []string
	for i := range 10_000 {
		files = append(files, fmt.Sprintf("d%d/f%d=%d", i/100, i, i))
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			newProject(b, "").change(events.Tree{}, files...)
		}
	})
	b.Run("turn", func(b *testing.B) {
		p := newProject(b, "")
		tree := p.change(events.Tree{}, files...)
		for b.Loop() {
			tree = p.change(tree, "d1/f100="+tree.ID)
		}
	})
}
