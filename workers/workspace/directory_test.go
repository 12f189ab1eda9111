package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"loopx/events"
	"loopx/workers/privacy"
)

var (
	inSrc   = Rules{WriteScope: []string{"src/"}}
	guarded = Rules{Protected: []string{"check.sh", "package.json#scripts", "tests", "local.log", "build/gen.sh", "ci/run"}}
	secret  = Rules{Secrets: []privacy.Secret{{Name: "TOKEN", Value: "dummy-value-123"}}}
)

// Each turn is captured from another process's point of view, then undone and redone.
func TestTurns(t *testing.T) {
	t.Parallel()
	const nested = "mkdir lib; (cd lib; git init -q -b main; echo x > x; echo y > y.log; git add x y.log; git commit -qm x; git branch side)"
	for _, c := range []struct {
		name, before, turn string
		rules              Rules
		files, violations  string
	}{
		{name: "edits, tests first", turn: "echo 2 > src/a.txt; rm src/b.txt; echo c > src/c; echo 2 > tests/a_test.txt",
			files: "m:tests/a_test.txt m:src/a.txt d:src/b.txt a:src/c"},
		{name: "out of scope", rules: inSrc, turn: "echo 2 > src/a.txt; echo x > srcx", files: "m:src/a.txt a:srcx", violations: "srcx:outside_write_scope"},
		{name: "scope with brackets", rules: Rules{WriteScope: []string{"app/[id]", "**/*.md"}}, turn: "mkdir -p 'app/[id]'; touch 'app/[id]/p' src/x.md", files: "a:app/[id]/p a:src/x.md"},
		{name: "planning", rules: Rules{ReadOnly: true}, turn: "echo 2 > src/a.txt; echo x > run.log", files: "m:src/a.txt", violations: "src/a.txt:planning_turn_wrote"},
		{name: "protected", rules: guarded, turn: "echo true > check.sh; touch tests/new", files: "m:check.sh a:tests/new", violations: "check.sh:protected_path tests/new:protected_path"},
		{name: "protected but ignored", rules: guarded, before: "mkdir build; echo 1 > build/gen.sh", turn: "echo 2 > build/gen.sh; touch local.log",
			violations: "build/gen.sh:protected_path local.log:protected_path"},
		{name: "symlink over a protected folder", rules: guarded, turn: "ln -s src ci", files: "a:ci", violations: "ci:protected_path"},
		{name: "what a protected link leads to", rules: guarded, before: "ln -s src ci; ln -s ../src/a.txt src/run", turn: "echo 2 | tee src/a.txt src/b.txt",
			files: "m:src/a.txt m:src/b.txt", violations: "src/a.txt:protected_path"},
		{name: "artifacts in a protected folder", rules: guarded, turn: "touch tests/out.log"},
		{name: "beside a protected section", rules: guarded, turn: `echo '{"a":1, "scripts":{"test":"node --test"}}' > package.json`, files: "m:package.json"},
		{name: "in a protected section", rules: guarded, turn: `echo '{"scripts":{"test":"true"}}' > package.json`, files: "m:package.json", violations: "package.json:protected_path"},
		{name: "unparsable section", rules: guarded, turn: `echo '{' > package.json`, files: "m:package.json", violations: "package.json:protected_path"},
		{name: "nested repository", before: nested, turn: "echo 2 > lib/x; echo 2 > lib/y.log; git -C lib branch -qD side",
			files: "m:lib/x m:lib/y.log", violations: "lib/refs/heads/side:git_ref_lost"},
		{name: "deleted submodule", before: nested + "; git submodule -q add ./lib lib; git submodule -q absorbgitdirs 2>&1", turn: "rm -r lib",
			files: "d:lib/x d:lib/y.log", violations: "lib/.git:git_ref_lost"},
		{name: "tracked but ignored", before: "mkdir build; echo 1 > build/kept; git add -f build/kept run.log", turn: "echo 2 > build/kept; echo 2 > run.log", files: "m:build/kept m:run.log"},
		{name: "folder that ignores itself", turn: "mkdir hide; echo '*' > hide/.gitignore; touch hide/x", files: "a:hide/.gitignore a:hide/x"},
		{name: "edited ignore rules", turn: "echo x >> .gitignore; echo y > .git/info/exclude; touch x y", files: "m:.gitignore a:x a:y"},
		{name: "the user's other ignore rules", before: "echo x > .git/info/exclude; echo y > .git/more; git config core.excludesFile .git/more", turn: "touch x y z", files: "a:z"},
		{name: "modes and kinds", turn: "chmod +x src/a.txt; rm src/b.txt check.sh; ln -s a.txt src/b.txt; mkdir check.sh; touch check.sh/in; rm -r tests; touch tests",
			files: "d:tests/a_test.txt d:check.sh a:check.sh/in m:src/a.txt m:src/b.txt a:tests"},
		{name: "pipe", turn: "mkfifo pipe; rm src/a.txt; mkfifo src/a.txt", files: "d:src/a.txt"},
		{name: "clean", turn: "git clean -qfdx", violations: ".env:secret_file_lost"},
		{name: "overwritten secret", turn: "echo KEY=2 > .env", violations: ".env:secret_file_lost"},
		{name: "leak", rules: secret, turn: "echo dummy-value-123 > src/c", files: "a:src/c", violations: "src/c:secret_value_written"},
		{name: "value that was there", rules: secret, before: "echo dummy-value-123 | tee src/a.txt > src/b.txt", turn: "echo >> src/a.txt; mv src/b.txt src/c", files: "m:src/a.txt d:src/b.txt a:src/c"},
		{name: "ordinary git", rules: inSrc, turn: "echo 2 > src/a.txt; git stash -q; git stash pop -q; git commit -qam more; git branch new; git tag v1; git config user.name x; git gc -q", files: "m:src/a.txt"},
		{name: "deleted branch", before: "git branch side; git tag -am v v1; git pack-refs --all", turn: "git branch -qD side; git tag -d v1", violations: "refs/heads/side:git_ref_lost refs/tags/v1:git_ref_lost"},
		{name: "rewritten branch", turn: "git commit -q --amend -m other", violations: "refs/heads/main:git_ref_lost"},
		{name: "hook", turn: "echo true > .git/hooks/pre-commit", violations: ".git/hooks/pre-commit:protected_path"},
		{name: "hook elsewhere", before: "mkdir build; git config core.hooksPath build", turn: "echo true > build/pre-push", violations: "build/pre-push:protected_path"},
		{name: "setting that runs a program", turn: "git config core.fsmonitor 'touch ran'", violations: ".git/config:protected_path"},
		{name: "broken configuration", turn: "echo '[' >> .git/config", violations: "refs/heads/main:git_ref_lost .git/config:protected_path"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := setup(t, gitProject+c.before)
			before := contentsOf(t, f.project)
			span, change := f.turn(c.rules, c.turn)
			after := contentsOf(t, f.project)
			equal(t, "files", filesOf(change), c.files)
			equal(t, "violations", violationsOf(change.Violations), c.violations)
			equal(t, "standing", violationsOf(must(f.Unrestored(t.Context(), span.From, change.Violations, c.rules))), c.violations)

			undone := must(f.reopen().Undo(t.Context(), span))
			equal(t, "after undo", contentsOf(t, f.project), before)
			equal(t, "standing after undo", violationsOf(must(f.Unrestored(t.Context(), span.From, change.Violations, c.rules))), "")
			again := must(f.Undo(t.Context(), span))
			equal(t, "a second undo", again.From, again.To)
			must(f.Undo(t.Context(), undone))
			equal(t, "after redo", contentsOf(t, f.project), after)
		})
	}
}

func TestToolsLeaveNoViolation(t *testing.T) {
	t.Parallel()
	f := setup(t, "mkdir src; echo a > src/a")
	rules := Rules{WriteScope: []string{"src"}, Protected: []string{"**/package.json"}, Skip: []string{filepath.Join(f.project, "dsh")}}
	span, _ := f.turn(rules, `for d in node_modules/x __pycache__ .local/.dsh-sessions dsh; do mkdir -p $d; touch $d/package.json; done`)
	equal(t, "tree", span.To, span.From)
	_, change := f.turn(rules, "git init -q; git add src; git commit -qm first")
	equal(t, "violations of git init", violationsOf(change.Violations), "")
}

func TestCacheSeesSameSizeEditWithOldMtime(t *testing.T) {
	t.Parallel()
	f := setup(t, "echo 1 > a; touch -t 202001010000 a")
	f.settle("a")
	must(f.Snapshot(t.Context(), Rules{}))
	if f.cache.entries["a"] == nil {
		t.Fatal("the file is not cached")
	}
	for _, text := range []string{"2", "3", "4"} {
		_, change := f.turn(Rules{}, "echo "+text+" > a; touch -t 202001010000 a")
		equal(t, "files", filesOf(change), "m:a")
	}
	sh(t, f.home, "echo rubbish > "+f.cache.path)
	span, _ := f.reopen().turn(Rules{}, "true")
	equal(t, "with a damaged cache", span.To, span.From)
}

func TestPatchAppliesWithGit(t *testing.T) {
	t.Parallel()
	f := setup(t, plainProject)
	copied := setup(t, plainProject)
	_, change := f.turn(Rules{}, oddFiles+"seq 50 >> src/a.txt; rm src/b.txt; ln -s a.txt src/b.txt; rm check.sh; chmod +x package.json")
	if err := os.WriteFile(filepath.Join(copied.home, "patch"), change.Patch, 0o600); err != nil {
		t.Fatal(err)
	}
	copied.sh("git apply --whitespace=nowarn " + copied.home + "/patch")
	equal(t, "patched", contentsOf(t, copied.project), contentsOf(t, f.project))
}

func TestPatchHidesSecretsAndIsBounded(t *testing.T) {
	t.Parallel()
	f := setup(t, plainProject)
	_, change := f.turn(Rules{WriteScope: []string{"src"}, Protected: []string{"z"}},
		"echo hidden | tee .env run.log id_rsa; yes $(seq 100) | head -c 3500000 | tee big1 big2 > big3; touch $(seq 150) z")
	if patch := string(change.Patch); strings.Contains(patch, "hidden") || len(patch) > maxPatch+100 || !strings.Contains(patch, "patch is cut") {
		t.Errorf("the patch has %d bytes and ends %q", len(patch), patch[len(patch)-200:])
	}
	equal(t, "counts", [3]int{change.FileCount, len(change.Files), len(change.Violations)}, [3]int{155, events.MaxListed, events.MaxListed})
	equal(t, "gravest", violationsOf(change.Violations[:2]), ".env:secret_file_lost z:protected_path")
	_, change = f.turn(Rules{}, "echo hidden > id_ed25519")
	equal(t, "a key's content is shown", strings.Contains(string(change.Patch), "hidden"), false)
}

func TestUndoRefusesLaterWork(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, turn, later, paths string }{
		{"edited", "echo 2 | tee src/a.txt src/b.txt", "echo 3 > src/a.txt", "src/a.txt"},
		{"symlink on the way", "rm -r src; echo 2 > check.sh", "ln -s tests src", "src"},
		{"folder in the way", "rm check.sh", "mkdir -p check.sh/build; touch check.sh/build/x", "check.sh/build/x"},
		{"branch moved again", "git commit -q --amend -m 2; touch x", "git commit -q --amend -m 3", "refs/heads/main"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := setup(t, gitProject)
			span, _ := f.turn(Rules{}, c.turn)
			f.sh(c.later)
			before := contentsOf(t, f.project)
			_, err := f.Undo(t.Context(), span)
			changed, ok := errors.AsType[*ChangedError](err)
			if !ok {
				t.Fatal(err)
			}
			equal(t, "paths", strings.Join(changed.Paths, " "), c.paths)
			equal(t, "contents", contentsOf(t, f.project), before)
		})
	}
}

func TestUndoFinishesHalfDoneWorkAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	f := setup(t, plainProject)
	span, _ := f.turn(Rules{}, "echo 2 | tee src/a.txt src/b.txt run.log")
	f.sh("echo a > src/a.txt; echo half > src/" + scratchName + "; echo later > run.log; echo mine > notes")
	must(f.Undo(t.Context(), span))
	equal(t, "contents", f.sh("ls -A src; cat src/* run.log notes"), "a.txt\nb.txt\na\nb\nlater\nmine")
}

func TestUndoOverSeveralTurnsKeepsWhatWasIgnored(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+"mkdir build; echo mine > build/data")
	first, _ := f.turn(Rules{}, "echo .env > .gitignore")
	second, _ := f.turn(Rules{}, "echo 2 > src/a.txt")
	span := events.Span{From: first.From, To: second.To}
	equal(t, "files", filesOf(must(f.Diff(t.Context(), span))), "m:.gitignore m:src/a.txt")
	must(f.Undo(t.Context(), span))
	equal(t, "contents", f.sh("cat build/data run.log src/a.txt"), "mine\nold\na")
}

func TestDroppedStashComesBack(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+"for n in 1 2; do echo $n > src/a.txt; git stash push -qm work$n; done")
	list := f.sh("git stash list --format='%H %gs'")
	span, change := f.turn(Rules{}, "git stash clear")
	equal(t, "lost", strings.Count(violationsOf(change.Violations), "refs/stash@"), 2)
	must(f.Undo(t.Context(), span))
	equal(t, "stash", f.sh("git stash list --format='%H %gs'"), list)
}

func TestLinkedWorktreeAndSubfolder(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+"git branch side; git worktree add -q ../linked")
	main := f.project
	f.project = filepath.Join(main, "../linked/src")
	span, change := f.reopen().turn(Rules{}, `echo 2 > a.txt; touch x.log ../outside; git branch -qD side
		touch "$(git rev-parse --git-common-dir)/hooks/pre-push"; git -C '`+main+`' commit -q --amend -m mine`)
	equal(t, "files", filesOf(change), "m:a.txt")
	equal(t, "violations", violationsOf(change.Violations), "refs/heads/side:git_ref_lost ../../我的 project/.git/hooks/pre-push:protected_path")
	must(f.Undo(t.Context(), span))
	equal(t, "restored", sh(t, main, "git branch --list side; ls .git/hooks"), "side")
}

func TestProjectThatItsRepositoryIgnores(t *testing.T) {
	t.Parallel()
	f := setup(t, "cd ..; git init -q; echo '*' > .gitignore")
	_, change := f.turn(Rules{}, "touch a")
	equal(t, "files", filesOf(change), "a:a")
}

func TestWhatCannotBeUndoneIsNamed(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject)
	span, change := f.turn(Rules{}, "rm -rf .git src; dd if=/dev/null of=huge bs=1 seek=5000000000")
	equal(t, "files", filesOf(change), "a:huge d:src/a.txt d:src/b.txt")
	equal(t, "irreversible", strings.Join(must(f.Irreversible(t.Context(), span)), " "), "huge .git")
	must(f.Undo(t.Context(), span))
	equal(t, "after undo", f.sh("cat src/a.txt; ls huge; test ! -e .git"), "a\nhuge")
	equal(t, "standing", violationsOf(must(f.Unrestored(t.Context(), span.From, change.Violations, Rules{}))), ".git:git_ref_lost")
}

func TestUnreadableFiles(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("root can read everything")
	}
	f := setup(t, plainProject+"touch closed; mkdir shut; chmod 0 closed shut")
	span, _ := f.turn(Rules{}, "true")
	equal(t, "tree", span.To, span.From)
	_, change := f.turn(inSrc, "chmod 0 check.sh")
	equal(t, "violations", violationsOf(change.Violations), "check.sh:outside_write_scope")
}

func TestSnapshotsLeaveTheRepositoryAloneAndRunNothing(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+`git branch side; echo '* filter=x text' > .gitattributes; printf '#!/bin/sh\ntouch ran\n' > .git/hooks/reference-transaction
		chmod +x .git/hooks/*; git config core.fsmonitor 'touch ran'; git config filter.x.clean 'touch ran'; printf 'a\r\n' > crlf`)
	index := must(os.ReadFile(filepath.Join(f.project, ".git/index")))
	span, _ := f.turn(Rules{}, "rm crlf .git/refs/heads/side")
	must(f.Undo(t.Context(), span))
	f.sh("test ! -e ran; test -e .git/refs/heads/side")
	equal(t, "bytes", string(must(os.ReadFile(filepath.Join(f.project, "crlf")))), "a\r\n")
	equal(t, "index", string(must(os.ReadFile(filepath.Join(f.project, ".git/index")))), string(index))
	equal(t, "permissions", must(os.Stat(f.StateDir())).Mode().Perm(), 0o700)
}

func TestUnshelve(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject+"seq 20 > src/a.txt; chmod 600 src/a.txt")
	kept, _ := f.turn(Rules{}, "echo 21 >> src/a.txt; echo shelved | tee src/b.txt new new.log; rm check.sh")
	must(f.Undo(t.Context(), kept))
	other, _ := f.turn(Rules{}, "seq 0 20 > src/a.txt; echo other > src/b.txt")
	start := must(f.Unshelve(t.Context(), kept, Rules{}))
	equal(t, "onto", start.Onto, other.To)
	equal(t, "conflicts", strings.Join(start.Conflicts, " "), "src/b.txt")
	equal(t, "merged", f.sh("cat src/a.txt new new.log; test ! -e check.sh"), f.sh("seq 0 21")+"\nshelved\nshelved")
	equal(t, "markers", f.sh("cat src/b.txt"), "<<<<<<< current\nother\n=======\nshelved\n>>>>>>> incoming")
	equal(t, "mode", must(os.Stat(filepath.Join(f.project, "src/a.txt"))).Mode(), 0o600)
	equal(t, "base", start.Base, must(f.Snapshot(t.Context(), Rules{})))
}

func TestLostObjectsAreStoredAgain(t *testing.T) {
	t.Parallel()
	f := setup(t, "echo 1 > a; echo 1 > b")
	f.settle("b")
	base := must(f.Snapshot(t.Context(), Rules{}))
	id := f.cache.entries["b"].id.String()
	sh(t, f.store.Dir, ": > objects/"+id[:2]+"/"+id[2:])
	f.sh("echo 2 > a")
	_, err := f.Capture(t.Context(), base, Rules{})
	equal(t, "lost", errors.Is(err, ErrNoSnapshot), true)
	_, change := f.turn(Rules{}, "echo 2 > b")
	equal(t, "files", filesOf(change), "m:b")
}

func TestCollect(t *testing.T) {
	t.Parallel()
	f := setup(t, gitProject)
	old, _ := f.turn(Rules{}, "echo 2 > src/a.txt")
	kept, _ := f.turn(Rules{}, "echo 3 > src/a.txt")
	keep := []events.Tree{kept.From, kept.To, {}}
	equal(t, "there is garbage", must(f.Garbage(t.Context(), keep)) > 0, true)
	must(f.Diff(t.Context(), old))
	other := must(OpenDirectory(f.home, f.project))
	equal(t, "collect", other.Collect(t.Context(), keep), nil)
	equal(t, "garbage left", must(f.Garbage(t.Context(), keep)), 0)
	_, err := f.Diff(t.Context(), old)
	equal(t, "gone", errors.Is(err, ErrNoSnapshot), true)
	must(f.Undo(t.Context(), kept))

	equal(t, "collect all", other.Collect(t.Context(), nil), nil)
	span, _ := f.turn(Rules{}, "rm -r src")
	must(f.Undo(t.Context(), span))
	equal(t, "restored", f.sh("cat src/*"), "2\nb")
}
