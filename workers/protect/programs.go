package protect

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"loopx/events"
)

const (
	// inertBuiltins change nothing about which program a later name stands for.
	inertBuiltins = "set echo printf true : umask ulimit pwd"
	otherBuiltins = ". [ alias bg break builtin cd command continue declare eval exec exit export false " +
		"fc fg getopts hash jobs kill let local popd pushd read readonly return shift shopt source test times " +
		"trap type typeset unalias unset wait"
	// plainWrappers look their command up as the shell would.
	plainWrappers = "env timeout nice nohup"
)

// Programs returns the programs that a command would certainly run first, so that a missing one
// can be refused beforehand. What comes later is left out, since the first may install or build
// it, and so is whatever follows a cd, a change of PATH or an expansion.
func Programs(c events.Command) []string {
	var l lead
	if c.Shell != "" {
		l.line(c.Shell)
	} else {
		l.argv(c.Argv)
	}
	return l.programs
}

// lead collects the first programs. Its methods report whether what follows still counts as first.
type lead struct{ programs []string }

func (l *lead) line(line string) {
	if file, err := parse(line); err == nil {
		l.stmts(file.Stmts...)
	}
}

func (l *lead) stmts(stmts ...*syntax.Stmt) bool {
	for _, stmt := range stmts {
		if stmt.Negated || !l.command(stmt.Cmd) || len(stmt.Redirs) > 0 {
			return false
		}
	}
	return true
}

func (l *lead) command(cmd syntax.Command) bool {
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		return l.call(cmd)
	case *syntax.Subshell:
		return l.stmts(cmd.Stmts...)
	case *syntax.Block:
		return l.stmts(cmd.Stmts...)
	case *syntax.BinaryCmd:
		if piped(cmd) {
			l.stmts(cmd.X)
			l.stmts(cmd.Y)
		}
		// In "a || b", a may well be missing.
		return cmd.Op == syntax.AndStmt && l.stmts(cmd.X, cmd.Y)
	default:
		return false
	}
}

func (l *lead) call(call *syntax.CallExpr) bool {
	if slices.ContainsFunc(call.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" }) {
		return false
	}
	argv := words(call.Args, "")
	switch name := first(argv); {
	case len(argv) == 0, listed(inertBuiltins, name):
		return !slices.Contains(argv, "")
	case name == "exec" && !strings.HasPrefix(first(argv[1:]), "-"):
		l.argv(argv[1:])
	case !listed(otherBuiltins, name):
		l.argv(argv)
	}
	return false
}

func (l *lead) argv(argv []string) {
	program := first(argv)
	if program == "" {
		return
	}
	if !slices.Contains(l.programs, program) {
		l.programs = append(l.programs, program)
	}
	if name := family(program); listed(plainWrappers, name) {
		found, assigns, rest := wrappers[name].unwrap(argv[1:])
		setsPath := slices.ContainsFunc(assigns, func(assign string) bool { return strings.HasPrefix(assign, "PATH=") })
		if !setsPath && (name != "env" || len(found) == 0) && !strings.HasPrefix(first(rest), "-") {
			l.argv(rest)
		}
	} else if name == "sh" && len(argv) > 2 && argv[1] == "-c" {
		l.line(argv[2])
	}
}
