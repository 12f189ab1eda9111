package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The test's own binary is the agent.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, "-agent") {
		main()
		return
	}
	os.Exit(m.Run())
}

const sampleHistory = `set -e
git init -q
commit() { git add -A; git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m "$1"; }
mkdir tests
echo 'for t in tests/*_test.sh; do sh $t || exit 1; done' > check.sh
echo 1 > a; echo 'grep -q 1 a' > tests/a_test.sh; commit start
echo 2 > b; echo 'grep -q 2 b' > tests/b_test.sh; commit feature
echo 3 > b; commit breakage
echo true > tests/b_test.sh; commit bend
echo locked > locked; commit protected
echo words > README; commit docs
commit empty
`

func TestEachCommitIsGivenItsFate(t *testing.T) {
	if testing.Short() {
		t.Skip("builds loopx")
	}
	o := options{repo: t.TempDir(), ref: "HEAD", last: 50, validate: "sh check.sh", flags: "--protect locked"}
	o.loopx = filepath.Join(t.TempDir(), "loopx")
	must := func(dir, program string, args ...string) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	must("../../..", "go", "build", "-o", o.loopx, "./cmd/loopx")
	must(o.repo, "sh", "-c", sampleHistory)

	rows, err := replayAll(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	var fates []fate
	for _, r := range rows {
		fates = append(fates, r.fate)
	}
	if want := []fate{completed, red, atTestRule, atProtected, completed, completed}; !slices.Equal(fates, want) {
		t.Errorf("got %q, want %q", fates, want)
	}
	for _, want := range []string{"Stopped for a person: 2 of 5", "1 tested", "1 with runs of the suite: 1"} {
		if got := summary(rows); !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}
