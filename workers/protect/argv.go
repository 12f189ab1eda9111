package protect

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"loopx/events"
)

// Argv returns how to run a check: with bash where there is one, and so that a pipe into tail or tee
// hides no failure.
func Argv(c events.Command) []string {
	if c.Shell == "" {
		return c.Argv
	}
	if _, err := exec.LookPath("bash"); err != nil {
		return c.Args()
	}
	line := strictPipes(c.Shell)
	if strings.Contains(line, "echo") && strings.Contains(line, `\`) && shExpandsEcho() {
		line = "shopt -s xpg_echo; " + line
	}
	return []string{"bash", "-c", line}
}

// shExpandsEcho reports whether sh's echo reads \n as a new line, which a line written for sh may count on.
func shExpandsEcho() bool {
	target, _ := filepath.EvalSymlinks("/bin/sh")
	return runtime.GOOS == "darwin" || filepath.Base(target) == "dash"
}

// displays read all their input, and succeed whatever it says.
const displays = "tail tee cat"

// strictPipes gives a pipeline that ends in displays the status of the command that they show. Setting
// pipefail would also fail "yes | cmd" and "cmd | head", and turn "! cmd | grep x" round.
func strictPipes(line string) string {
	file, err := parse(line)
	if err != nil {
		return line
	}
	var insertions []insertion
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst: // these are run for their output
			return false
		case *syntax.Stmt:
			if pipe, ok := node.Cmd.(*syntax.BinaryCmd); ok && piped(pipe) {
				if !node.Negated {
					insertions = append(insertions, guard(pipe)...)
				}
				return false
			}
		}
		return true
	})
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	var strict strings.Builder
	var copied uint
	for _, insert := range insertions {
		strict.WriteString(line[copied:insert.at] + insert.text)
		copied = insert.at
	}
	return strict.String() + line[copied:]
}

type insertion struct {
	at   uint
	text string
}

// guard gives a pipeline that ends in a display the status of the last command that is no filter.
func guard(pipe *syntax.BinaryCmd) []insertion {
	stages := append(stagesOf(pipe.X), stagesOf(pipe.Y)...)
	judge := len(stages) - 1
	if !isDisplay(stages[judge]) || slices.ContainsFunc(stages, hasHeredoc) {
		return nil
	}
	for judge > 0 && isFilter(stages[judge]) {
		judge--
	}
	return []insertion{
		{pipe.Pos().Offset(), "( "},
		{pipe.End().Offset(), fmt.Sprintf(` && exit "${PIPESTATUS[%d]}" )`, judge)},
	}
}

// isFilter reports whether a command only reshapes its input. One that stops reading early is none,
// since that fails the command before it.
func isFilter(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return false
	}
	argv := words(call.Args, "")
	switch name := family(argv[0]); name {
	case "grep", "egrep":
		return !has(allOptions(argv[1:], "-e -m"), "-q --quiet --silent -m --max-count -l -L")
	case "sed":
		return !strings.ContainsAny(strings.Join(argv[1:], " "), "qQ")
	default:
		return listed(displays+" sort uniq cut tr", name)
	}
}

func stagesOf(stmt *syntax.Stmt) []*syntax.Stmt {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && piped(pipe) {
		return append(stagesOf(pipe.X), stagesOf(pipe.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

func isDisplay(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	return ok && listed(displays, family(first(words(call.Args, ""))))
}

func hasHeredoc(stmt *syntax.Stmt) bool {
	return slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return r.Hdoc != nil })
}
