package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"loopx/cmd/loopx/render"
	"loopx/cmd/loopx/skill"
	"loopx/events"
	"loopx/workers"
)

func (a *app) skillCommand() *cobra.Command {
	install := &cobra.Command{
		Use: "install", Short: "Add the loopx skill to dsh, Claude Code or Codex",
		Long: `Add the loopx skill to dsh, Claude Code or Codex. With it you describe a task there, confirm the
validator, and the agent makes the goal and starts it. For dsh this also registers loopx mcp, in a plugin
that has dsh ask you before a goal is made or started. It is safe to repeat.`,
		Example: "  loopx skill install\n  loopx skill install --for claude-code --for codex --project .",
	}
	uninstall := &cobra.Command{
		Use: "uninstall", Short: "Remove what skill install wrote", Example: "  loopx skill uninstall --for dsh",
	}
	return group("skill", "Hand tasks to loopx from inside dsh, Claude Code or Codex",
		a.onSkill(install, a.installSkill), a.onSkill(uninstall, func(request skill.Request) error {
			return a.reportSkill(skill.Uninstall(request))
		}))
}

// onSkill gives cmd the flags that say which copies of the skill it acts on.
func (a *app) onSkill(cmd *cobra.Command, run func(skill.Request) error) *cobra.Command {
	var request skill.Request
	programs := cmd.Flags().StringSlice("for", []string{string(skill.Dsh)}, "the `program`: dsh, claude-code or codex; repeatable")
	project := cmd.Flags().String("project", "", "the `directory` of one project (default: all of yours)")
	cmd.Flags().BoolVar(&request.Force, "force", false, "give up files that were edited, or that loopx did not write")
	completeWith(cmd, "for", oneOf(skill.Programs...))
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error {
		for _, name := range *programs {
			program := skill.Program(strings.TrimSuffix(name, "-cli")) // --host calls Codex codex-cli
			if !slices.Contains(skill.Programs, program) {
				return usagef("--for must be dsh, claude-code or codex, not %q", name)
			}
			if !slices.Contains(request.Programs, program) {
				request.Programs = append(request.Programs, program)
			}
		}
		if *project != "" {
			var here events.Runner
			if err := new(workers.Machine).Locate(&here, *project); err != nil {
				return err
			}
			request.Project = here.Project
		}
		return run(request)
	}
	return cmd
}

func (a *app) installSkill(request skill.Request) (err error) {
	// The name on PATH outlasts an upgrade, and is what the skill has an agent's shell run.
	if request.Loopx, err = exec.LookPath("loopx"); err != nil {
		if request.Loopx, err = os.Executable(); err != nil {
			return err
		}
		if strings.Contains(request.Loopx, string(filepath.Separator)+"go-build") {
			return usagef("an agent needs a loopx that stays, and `go run` leaves none: run `go install ./cmd/loopx` first")
		}
		a.err.Warnings([]string{"loopx is not on your PATH, where an agent's shell will look for it: add " + filepath.Dir(request.Loopx)})
	}
	if err := a.reportSkill(skill.Install(request)); err != nil || a.json() {
		return err
	}
	invocations := map[skill.Program]string{skill.Dsh: "/loopx", skill.Claude: "/loopx", skill.Codex: "$loopx"}
	for _, program := range request.Programs {
		a.out.Linef("%s start %s, and type %s and your task", a.out.In(render.Faint, "next:"), program, a.out.In(render.Accent, invocations[program]))
	}
	return nil
}

func (a *app) reportSkill(changes []skill.Change, err error) error {
	if err != nil {
		return err
	}
	result := struct {
		Files []skill.Change `json:"files"`
	}{changes}
	return a.print(result, func() {
		for _, change := range changes {
			a.out.Linef("%-9s  %s", change.Action, change.Path)
		}
	})
}
