package protect

import (
	"os/exec"
	"slices"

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
	return []string{"bash", "-c", strictPipes(c.Shell)}
}

// displays read all their input, and succeed whatever it says.
const displays = "tail tee cat"

// strictPipes gives a pipeline that ends in displays the status of the command before them. Setting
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
	for _, insert := range slices.Backward(insertions) {
		line = line[:insert.at] + insert.text + line[insert.at:]
	}
	return line
}

type insertion struct {
	at   uint
	text string
}

// guard wraps the last command that is no display, with those after it, in a subshell with pipefail.
func guard(pipe *syntax.BinaryCmd) []insertion {
	stages := append(stagesOf(pipe.X), stagesOf(pipe.Y)...)
	judge := len(stages) - 1
	for judge > 0 && isDisplay(stages[judge]) {
		judge--
	}
	if judge == len(stages)-1 || slices.ContainsFunc(stages[judge:], hasHeredoc) {
		return nil
	}
	// The inner braces keep pipefail from the pipelines inside a compound command.
	return []insertion{
		{stages[judge].Pos().Offset(), "( set -o pipefail; { set +o pipefail; "},
		{stages[judge].End().Offset(), "; }"},
		{pipe.End().Offset(), " )"},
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
