package workspace_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"loopx/aggregates"
	"loopx/cmd/loopx/loopxtest"
	"loopx/projections/words"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of TestNoLineOfThePersonsIsLostOrCredited")
	rounds = flag.Int("rounds", 2, "how often that test makes each of its moves")
)

const (
	sharedFiles = 3
	// bulkFiles make a write-back last long enough to be hit.
	bulkFiles = 400
	filler    = "1\n2\n3\n4\n5\n6\n7\n8\n"
)

// follower settles conflicts by keeping both sides, and then does as it is told. It never removes a person's line.
const follower = `
for file in $(grep -rl '^<<<<<<< ' --exclude-dir=.git .); do
	grep -Ev '^(<<<<<<<|=======|>>>>>>>|\|\|\|\|\|\|\|)' "$file" > settled; mv settled "$file"
done
insert() { awk -v at="$2" -v line="agent $n" 'NR == at { print line } { print }' "$1" > edited; mv edited "$1"; }
stamp() { for file in bulk/*; do echo "$1" >> "$file"; done; }
echo $n > made-$n
. "$WORLD/orders"
[ $LOOPX_TODO_ID = todo-1 ] && say validated_progress`

var (
	oneTurn     = []string{"turn", "run-once", "--execute"}
	personsLine = regexp.MustCompile(`(?m)^[+-]person \d+$`)
)

// line is one that the person wrote. No two have the same text.
type line struct{ file, text string }

// story is a person and a goal who work in one directory.
type story struct {
	scene
	random *rand.Rand
	branch string
	// lines holds what the person has written, by the branch that must have it.
	lines map[string][]line
	// count numbers lines, branches and stamps. hits counts the kills that left a write-back half done.
	count, hits int
}

func TestNoLineOfThePersonsIsLostOrCredited(t *testing.T) {
	start := files{}
	for i := range sharedFiles {
		start[fmt.Sprint("shared-", i)] = filler
	}
	for i := range bulkFiles {
		start[bulkFile(i)] = filler
	}
	s := &story{
		scene: newScene(t, start), random: rand.New(rand.NewPCG(*seed, 0)),
		branch: "main", lines: map[string][]line{"main": nil},
	}
	s.goal(follower, "true", "--max-turns", "10000", "--allowed-slots", "10000")
	s.turn()

	moves := map[string]func(){
		"edit": s.edit, "commit": s.commit, "switch": s.switchBranch, "turn": s.turn, "undo": s.undo, "sync": s.sync,
		"edit during a turn":       func() { s.turnWith(s.edit) },
		"commit during a turn":     func() { s.turnWith(s.commit) },
		"switch during a turn":     func() { s.turnWith(s.switchBranch) },
		"edit during a write-back": s.editDuringWriteBack,
		"kill":                     s.kill,
	}
	names := slices.Repeat(slices.Sorted(maps.Keys(moves)), *rounds)
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		t.Logf("%s, on %s", name, s.branch)
		moves[name]()
		s.wantLines()
	}
	// Whether a kill hits is up to the machine, so it gets more tries.
	for tries := 0; s.hits < 2 && tries < 20; tries++ {
		s.kill()
	}
	t.Logf("%d kills hit a write-back", s.hits)
	if s.hits < 2 {
		t.Error("that is too few to show anything")
	}
	s.settle()
	s.wantLines()
	s.wantNoCredit()
}

func bulkFile(i int) string { return fmt.Sprintf("bulk/%03d", i) }

func (s *story) next() int {
	s.count++
	return s.count
}

func (s *story) sharedFile() string { return fmt.Sprint("shared-", s.random.IntN(sharedFiles)) }

func (s *story) edit() {
	s.addLine(s.sharedFile())
	s.addLine(bulkFile(s.random.IntN(bulkFiles)))
	s.addLine(fmt.Sprint("own-", s.random.IntN(5)))
}

// addLine saves a file, as an editor does, with a new line somewhere in it.
func (s *story) addLine(file string) {
	added := line{file, fmt.Sprintf("person %d\n", s.next())}
	content := slices.Collect(strings.Lines(s.Read(file)))
	// The place does not depend on the length, which depends on when a kill came.
	at := min(s.random.IntN(8), len(content))
	s.Write(s.outside("saved"), strings.Join(slices.Insert(content, at, added.text), ""))
	s.check(os.Rename(s.outside("saved"), s.Path(file)))
	s.lines[s.branch] = append(s.lines[s.branch], added)
}

func (s *story) commit() {
	s.edit()
	s.Commit("More")
}

func (s *story) switchBranch() {
	branches := slices.Sorted(maps.Keys(s.lines))
	target := branches[s.random.IntN(len(branches))]
	if target == s.branch {
		target = fmt.Sprint("branch-", s.next())
		s.commit()
		s.Git("branch", target)
		s.lines[target] = slices.Clone(s.lines[s.branch])
	}
	s.commit()
	s.Git("checkout", "--quiet", target)
	s.branch = target
}

func (s *story) order(script string) { s.Write(s.outside("orders"), script+"\n") }

func (s *story) insertion() string {
	return fmt.Sprint("insert ", s.sharedFile(), " ", 1+s.random.IntN(8))
}

// loopx runs a command that may only be refused for the reasons given, and may not touch the repository.
func (s *story) loopx(args []string, refusals ...aggregates.Code) {
	s.T.Helper()
	before := s.gitState()
	result := s.Run(slices.Concat(args, []string{"--format", "json"})...)
	if result.Code != 0 && !slices.Contains(refusals, loopxtest.Decode[words.Problem](s.World, result).Code) {
		s.exits(0, result)
	}
	s.wantGitState(before)
	s.wantLines()
}

func (s *story) turn() {
	s.order(s.insertion())
	s.loopx(oneTurn)
}

func (s *story) turnWith(act func()) {
	s.order("meanwhile; " + s.insertion())
	s.exits(0, s.during(act, oneTurn...))
}

func (s *story) sync() { s.loopx([]string{"goal", "sync"}) }

// undo takes back one of the last turns, and sometimes puts it back again.
func (s *story) undo() {
	undo := []string{"turn", "undo", fmt.Sprint(max(1, s.Head("g").Counts.Turns-s.random.IntN(3)))}
	refusals := []aggregates.Code{aggregates.CodeChangedSince, aggregates.CodeUndone, aggregates.CodeNothingToUndo}
	s.loopx(undo, refusals...)
	if s.random.IntN(2) == 0 {
		s.loopx(append(undo, "--redo"), refusals...)
	}
}

// settle brings all of the goal's work to the directory.
func (s *story) settle() {
	s.sync()
	s.turn()
	if status := s.status(); status.NotWrittenBack != "" {
		s.T.Fatal(status.NotWrittenBack)
	}
}

// startWriteBack starts a turn that stamps every bulk file, and returns when the first is in the directory.
func (s *story) startWriteBack() (command *loopxtest.Process, stamp string) {
	s.settle()
	stamp = fmt.Sprintf("stamp-%d.", s.next())
	s.order("stamp " + stamp)
	command = s.Start(oneTurn...)
	for ended := false; !strings.Contains(s.Read(bulkFile(0)), stamp); {
		if ended {
			s.T.Fatalf("nothing was written back: %+v", command.Wait())
		}
		select {
		case <-command.Done():
			ended = true
		case <-time.After(100 * time.Microsecond):
		}
	}
	return command, stamp
}

func (s *story) stamped(stamp string) (count int) {
	for i := range bulkFiles {
		count += strings.Count(s.Read(bulkFile(i)), stamp)
	}
	return count
}

func (s *story) editDuringWriteBack() {
	command, _ := s.startWriteBack()
	for range 10 {
		s.addLine(bulkFile(s.random.IntN(bulkFiles)))
	}
	s.exits(0, command.Wait())
}

// kill ends loopx during a write-back. The person edits what that leaves, and the next command finishes it.
func (s *story) kill() {
	command, stamp := s.startWriteBack()
	command.Stop(syscall.SIGKILL)
	if s.stamped(stamp) < bulkFiles {
		s.hits++
	}
	s.wantLines()
	s.addLine(bulkFile(0))
	s.addLine(bulkFile(bulkFiles - 1))
	s.turn()
	if stamps := s.stamped(stamp); stamps != bulkFiles {
		s.T.Fatalf("%d files have %d stamps: %s", bulkFiles, stamps, s.status().NotWrittenBack)
	}
}

// wantLines checks this branch. Those of the others are committed, and no ref may move.
func (s *story) wantLines() {
	s.T.Helper()
	for _, written := range s.lines[s.branch] {
		if content := s.Read(written.file); !strings.Contains(content, written.text) {
			s.T.Fatalf("%q is lost from %s on %s:\n%s", written.text, written.file, s.branch, content)
		}
	}
}

func (s *story) wantNoCredit() {
	for turn := range s.Head("g").Counts.Turns {
		diff := s.Must("turn", "diff", fmt.Sprint(turn+1))
		if credited := personsLine.FindAllString(diff, -1); len(credited) > 0 {
			s.T.Errorf("turn %d is credited with %q", turn+1, credited)
		}
	}
}
