package main

import (
	"errors"
	"flag"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"

	"loopx/aggregates"
	"loopx/cmd/loopx/goalspec"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func commandTree() *cobra.Command { return newRoot(&output{}, &connection{}).cmd }

// runnable yields the commands under parent that do something themselves.
func runnable(parent *cobra.Command) iter.Seq[*cobra.Command] {
	return func(yield func(*cobra.Command) bool) {
		for _, command := range parent.Commands() {
			isGroup := command.Annotations[groupAnnotation] != ""
			if !command.Hidden && !isGroup && !yield(command) {
				return
			}
			runnable(command)(yield)
		}
	}
}

func TestTheCommandsPageIsCurrent(t *testing.T) {
	const page, marker = "../../docs/commands.md", "writes this page. -->\n"
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(current), marker)
	var want strings.Builder
	want.WriteString(intro + marker + "\n## All commands\n\n| Command | What it does |\n|---|---|\n")
	for command := range runnable(commandTree()) {
		fmt.Fprintf(&want, "| `%s` | %s |\n", strings.TrimSuffix(command.UseLine(), " [flags]"), command.Short)
	}

	all := pflag.NewFlagSet("", pflag.PanicOnError)
	runner := pflag.NewFlagSet("", pflag.PanicOnError)
	goalspec.Bind(all, new(aggregates.DefaultSettings()), "")
	goalspec.BindRunner(runner, new(aggregates.DefaultSettings().Runner), "")
	want.WriteString("\n## Goal flags\n\n`run`, `goal create` and `goal set` take these, " +
		"and a [goal file](goals.md#a-goal-file) takes them as keys.\n" +
		"`turn run-once` takes those marked *, for that turn only. These commands also take `--dsh-home`, which\n" +
		"is kept on this machine and never in the log.\n\n| Flag | Meaning | Default |\n|---|---|---|\n")
	all.SortFlags = false
	all.VisitAll(func(f *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(f)
		usage, otherwise, _ := strings.Cut(strings.TrimSuffix(usage, ")"), " (default: ")
		if strings.Count(usage, "(") > strings.Count(usage, ")") {
			usage += ")"
		}
		if f.DefValue != "0" && f.DefValue != "[]" && f.DefValue != "false" {
			otherwise += f.DefValue
		}
		mark := ""
		if runner.Lookup(f.Name) != nil {
			mark = " *"
		}
		fmt.Fprintf(&want, "| `--%s`%s | %s | %s |\n", f.Name, mark, usage, otherwise)
	})

	if *update {
		err = os.WriteFile(page, []byte(want.String()), 0o644)
	} else if string(current) != want.String() {
		t.Error("docs/commands.md is out of date: run go test ./cmd/loopx -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for command := range runnable(commandTree()) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		checkCommandLines(t, command.CommandPath(), command.Example)
	}
}

func TestEveryCommandInTheDocsParses(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
			checked += checkCommandLines(t, page, string(block[1]))
		}
	}
	if checked == 0 {
		t.Error("no command was found")
	}
}

// checkCommandLines parses each loopx command of a shell script, and returns how many there were.
func checkCommandLines(t *testing.T, source, script string) (count int) {
	t.Helper()
	parsed, err := syntax.NewParser().Parse(strings.NewReader(script), source)
	if err != nil {
		t.Error(err)
		return 0
	}
	for node := range syntax.Preorder(parsed) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 || call.Args[0].Lit() != "loopx" {
			continue
		}
		var args []string
		for _, word := range call.Args[1:] {
			args = append(args, strings.Trim(script[word.Pos().Offset():word.End().Offset()], `'"`))
		}
		count++
		if err := parseCommandLine(args); err != nil {
			t.Errorf("%s: loopx %s: %v", source, strings.Join(args, " "), err)
		}
	}
	return count
}

func parseCommandLine(args []string) error {
	command, rest, err := commandTree().Find(args)
	if err != nil {
		return err
	}
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	badArgs := command.ValidateArgs(command.Flags().Args())
	return errors.Join(badArgs, command.ValidateRequiredFlags(), command.ValidateFlagGroups())
}
