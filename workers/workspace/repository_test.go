package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// goal is an isolated goal. Every step of it runs on a machine of its own.
type goal struct {
	*fixture
	blobs  *memoryBlobs
	head   events.Tree
	commit string
}

func (f *fixture) isolate() *goal {
	f.t.Helper()
	g := &goal{fixture: f, blobs: newBlobs()}
	var err error
	if g.head, g.commit, err = g.machine().Import(f.t.Context(), f.project, Rules{}); err != nil {
		f.t.Fatal(err)
	}
	return g
}

func (g *goal) machine() *Repository { return OpenRepository(g.t.TempDir(), "g", g.blobs) }

func (g *goal) checkout(tree events.Tree) *Checkout {
	c := must(g.machine().Checkout(g.t.Context(), tree))
	g.t.Cleanup(func() { equal(g.t, "close", c.Close(), nil) })
	return c
}

func (g *goal) work(base events.Tree, rules Rules, script string) (events.Span, Change) {
	g.t.Helper()
	c := g.checkout(base)
	sh(g.t, c.Dir, script)
	change := must(c.Capture(g.t.Context(), rules))
	return events.Span{From: base, To: change.Tree}, change
}

func (g *goal) in(tree events.Tree, script string) string {
	g.t.Helper()
	return sh(g.t, g.checkout(tree).Dir, script)
}

func TestFilesSurviveTheTrip(t *testing.T) {
	t.Parallel()
	const turn = oddFiles + `printf '\0\1\377' > bin; mv src/b.txt src/moved; chmod +x check.sh; echo '* text eol=crlf ident' > .gitattributes`
	g := setup(t, gitProject+"head -c 300000 /dev/urandom > noise; echo dirty > src/a.txt; echo key > id_rsa").isolate()
	equal(t, "commit", g.commit, g.sh("git rev-parse HEAD"))
	span, _ := g.work(g.head, Rules{}, `test -z "$(git status --porcelain)"; `+turn+"; git add -A; git commit -qm mine; git fsck; echo key > id_ecdsa; touch x.log")
	g.sh("rm .env run.log id_rsa; " + turn)
	equal(t, "contents", contentsOf(t, g.checkout(span.To).Dir), contentsOf(t, g.project))
	equal(t, "only the change is uploaded", len(g.blobs.blobs[span.To.Pack]) < 2000, true)
	equal(t, "chain", [2]events.Digest{PackParent(g.blobs.blobs[span.To.Pack]), PackParent(g.blobs.blobs[g.head.Pack])}, [2]events.Digest{g.head.Pack, ""})
	idle, _ := g.work(span.To, Rules{}, "rm -rf .git")
	equal(t, "an idle turn", idle.To, span.To)
}

func TestEmptyProject(t *testing.T) {
	t.Parallel()
	g := setup(t, "true").isolate()
	span, change := g.work(g.head, Rules{}, "git status; touch a")
	equal(t, "files", filesOf(change), "a:a")
	back, _ := g.work(span.To, Rules{}, "rm a")
	equal(t, "empty again", back.To.ID, g.head.ID)
	equal(t, "listing", g.in(back.To, "ls"), "")
}

func TestViolationsStayBehind(t *testing.T) {
	t.Parallel()
	g := setup(t, plainProject).isolate()
	span, change := g.work(g.head, guarded, "echo 2 > src/a.txt; rm check.sh; rm -r tests; touch tests local.log")
	equal(t, "files", filesOf(change), "d:tests/a_test.txt d:check.sh m:src/a.txt a:tests")
	equal(t, "violations", len(change.Violations), 4)
	equal(t, "uploaded", filesOf(must(g.machine().Diff(t.Context(), span, guarded))), "m:src/a.txt")

	unchecked, _ := g.work(g.head, Rules{}, "echo true > check.sh")
	equal(t, "the validator's own check", violationsOf(must(g.machine().Diff(t.Context(), unchecked, guarded)).Violations), "check.sh:protected_path")

	blobs := g.blobs.count()
	leaked, change := g.work(g.head, secret, "echo dummy-value-123 > src/c")
	equal(t, "leak", violationsOf(change.Violations), "src/c:secret_value_written")
	equal(t, "tree", leaked.To, events.Tree{})
	equal(t, "blobs", g.blobs.count(), blobs)
}

func TestSetupIsNotTheTurnsWork(t *testing.T) {
	t.Parallel()
	g := setup(t, plainProject).isolate()
	c := g.checkout(g.head)
	sh(t, c.Dir, "echo setup | tee check.sh src/a.txt generated gone; mkdir env; echo '*' > env/.gitignore")
	equal(t, "prepared", c.Prepared(t.Context()), nil)
	equal(t, "after setup", violationsOf(must(c.Inspect(t.Context(), inSrc))), "")
	sh(t, c.Dir, "echo turn >> src/a.txt; touch env/more; rm gone")
	change := must(c.Capture(t.Context(), inSrc))
	equal(t, "files", filesOf(change)+violationsOf(change.Violations), "m:src/a.txt")
	equal(t, "uploaded", g.in(change.Tree, "cat check.sh src/a.txt; test ! -e generated"), "check\nsetup\nturn")
	sh(t, c.Dir, "echo true > check.sh")
	equal(t, "inspected", violationsOf(must(c.Inspect(t.Context(), guarded))), "check.sh:protected_path")
}

func TestMerge(t *testing.T) {
	t.Parallel()
	g := setup(t, plainProject+"seq 20 > src/a.txt; echo '* merge=union' > .gitattributes").isolate()
	one, _ := g.work(g.head, Rules{}, "mv src/a.txt src/moved; echo one > src/b.txt")
	two, _ := g.work(g.head, Rules{}, "echo 21 >> src/a.txt")
	three, _ := g.work(g.head, Rules{}, "echo three > src/b.txt")
	equal(t, "no work", must(OpenRepository("", "g", nil).Merge(t.Context(), g.head, one)).Base, one.To)

	clean := must(g.machine().Merge(t.Context(), one.To, two))
	equal(t, "conflicts", len(clean.Conflicts), 0)
	equal(t, "follows the rename", g.in(clean.Base, "tail -1 src/moved"), "21")
	conflict := must(g.machine().Merge(t.Context(), clean.Base, three))
	equal(t, "conflicts", strings.Join(conflict.Conflicts, " "), "src/b.txt")
	equal(t, "markers", g.in(conflict.Base, "cat src/b.txt"), "<<<<<<< current\none\n=======\nthree\n>>>>>>> incoming")
}

func TestMergeThatLeavesNothing(t *testing.T) {
	t.Parallel()
	g := setup(t, "echo a > a; echo b > b").isolate()
	one, _ := g.work(g.head, Rules{}, "rm a")
	two, _ := g.work(g.head, Rules{}, "rm b")
	equal(t, "listing", g.in(must(g.machine().Merge(t.Context(), one.To, two)).Base, "ls"), "")
}

func TestImportRefusals(t *testing.T) {
	t.Parallel()
	for words, script := range map[string]string{
		`nested repository ("lib/")`: "git init -q lib",
		`submodule ("sub")`:          "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub",
		`Git LFS ("src/a.txt")`:      "echo 'a.txt filter=lfs' > .gitattributes",
		`100 MiB ("huge")`:           "dd if=/dev/null of=huge bs=1 seek=200000000",
		`"notes" holds the value of`: "echo dummy-value-123 > notes",
	} {
		f := setup(t, gitProject+script)
		blobs := newBlobs()
		_, _, err := OpenRepository(f.home, "g", blobs).Import(t.Context(), f.project, secret)
		refused(t, err, words)
		equal(t, "blobs", blobs.count(), 0)
	}
}

func TestBadTreesAreRefused(t *testing.T) {
	t.Parallel()
	g := setup(t, "touch a").isolate()
	store := gitstore.Store{Dir: t.TempDir()}
	equal(t, "init", store.Init(), nil)
	blob := must(store.Write(gitstore.Blob, []byte("x")))
	forge := func(ids []gitstore.ID, entries ...string) events.Tree {
		id := must(store.Write(gitstore.Tree, []byte(strings.Join(append(entries, ""), "\x00"+string(blob[:])))))
		pack := must(store.Git().Pack(t.Context(), append(ids, id)))
		return events.Tree{ID: id.String(), Pack: must(g.blobs.PutBlob(t.Context(), append([]byte(packMagic+" "+id.String()+" \n"), pack...)))}
	}
	whole := []gitstore.ID{blob}
	equal(t, "a sound tree", g.in(forge(whole, "100644 a"), "cat a"), "x")
	for _, c := range []struct {
		tree  events.Tree
		words string
	}{
		{forge(whole, "100644 .."), "malformed"},
		{forge(whole, "100644 a/b"), "malformed"},
		{forge(whole, "120000 a", "100644 a"), "malformed"},
		{forge(whole, "100644 .git"), "refused"},
		{forge(whole, "100644 .G\u200cIT"), "refused"},
		{forge(whole, "104755 a"), "odd mode"},
		{forge(whole, "160000 a"), "submodule"},
		{forge(nil, "100644 b"), "does not hold all"},
		{events.Tree{ID: blob.String(), Pack: g.head.Pack}, "holds tree"},
		{events.Tree{ID: "--help", Pack: g.head.Pack}, "not a SHA-1"},
		{events.Tree{ID: g.head.ID, Pack: must(g.blobs.PutBlob(t.Context(), []byte("text")))}, "does not hold a tree"},
	} {
		_, err := g.machine().Checkout(t.Context(), c.tree)
		refused(t, err, c.words)
	}
}

func TestOneCacheServesManyAndIsRebuilt(t *testing.T) {
	t.Parallel()
	g := setup(t, plainProject).isolate()
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			c, err := OpenRepository(g.home, "g", g.blobs).Checkout(t.Context(), g.head)
			if err != nil {
				return err
			}
			change, err := c.Capture(t.Context(), Rules{})
			equal(t, "tree", change.Tree, g.head)
			return errors.Join(err, c.Close())
		})
	}
	equal(t, "together", group.Wait(), nil)

	r := OpenRepository(g.home, "g", g.blobs)
	sh(t, g.home, "rm -r trees/*/objects/*; mkdir -p checkouts/dead/shut; touch checkouts/dead/shut/x; chmod 500 checkouts/dead/shut")
	c := must(r.Checkout(t.Context(), g.head))
	equal(t, "checkouts", sh(t, g.home, "ls -d checkouts/*/"), "checkouts/"+filepath.Base(c.Dir)+"/")
	trimCaches(g.home, 0, time.Now().Add(time.Hour))
	must(os.Stat(r.store.Dir)) // in use
	equal(t, "close", c.Close(), nil)
	trimCaches(g.home, 0, time.Now().Add(time.Hour))
	equal(t, "left", sh(t, g.home, "ls checkouts; find trees -name objects"), "")
}

func TestExport(t *testing.T) {
	t.Parallel()
	g := &goal{fixture: setup(t, gitProject+"head -c 100000 /dev/urandom > noise; echo key > id_rsa; chmod 600 check.sh"), blobs: newBlobs()}
	span, _ := g.turn(Rules{}, "echo 2 > src/a.txt")
	must(g.Export(t.Context(), span.From, g.blobs))
	second := must(g.Export(t.Context(), span.To, g.blobs))
	equal(t, "shared objects are left out", len(g.blobs.blobs[second.Pack]) < 1000, true)
	g.blobs = newBlobs()
	second = must(g.Export(t.Context(), span.To, g.blobs))
	g.sh("rm .env run.log id_rsa; chmod 644 check.sh")
	equal(t, "contents", contentsOf(t, g.checkout(second).Dir), contentsOf(t, g.project))
}
