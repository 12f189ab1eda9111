package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/goalspec"
	"loopx/cmd/loopx/render"
	"loopx/workers/host"
	"loopx/workers/host/dsh"
)

func (a *app) adapterCommand() *cobra.Command {
	runner := aggregates.DefaultSettings().Runner
	var allowEnv []string
	cmd := &cobra.Command{
		Use: "dsh", Short: "Run one signed request on dsh: the request on stdin, the result on stdout", Args: cobra.NoArgs,
		Long: `Run one loopx_turn_host_request_v0 on dsh, as a subprocess host for loopx or for LoopX.
It exits 2 on a request whose signature does not hold, and 1 if dsh could not run. It never uses the bus.`,
		Example: "  loopx adapter dsh --model deepseek-v4-flash < request.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			machine, err := a.machine()
			if err != nil {
				return err
			}
			if err := errors.Join(machine.Locate(&runner, runner.Project), aggregates.CheckRunner(runner)); err != nil {
				return err
			}
			job := host.Job{Config: machine.HostConfig("", runner, allowEnv), MaxSteps: runner.Limits.MaxSteps, MaxTokens: runner.Limits.MaxTokens}
			job.Progress = func(step host.Step) { a.err.Linef("%s", a.err.In(render.Faint, step.Text)) }
			if err = host.Serve(cmd.Context(), dsh.Adapter{}, job, os.Stdin, a.out); errors.Is(err, host.ErrBadRequest) {
				return usageError{err}
			}
			return err
		},
	}
	flags := cmd.Flags()
	goalspec.BindDsh(flags, &runner.Host.Dsh, "", "")
	flags.StringVar(&runner.Project, "workspace", "", "the `directory` to work in (default: the current one)")
	flags.IntVar(&runner.Limits.MaxSteps, "max-turn-steps", runner.Limits.MaxSteps, "model steps allowed")
	flags.Int64Var(&runner.Limits.MaxTokens, "max-turn-tokens", runner.Limits.MaxTokens, "tokens allowed")
	flags.StringArrayVar(&allowEnv, "env", nil, "the `name` of a secret-looking variable to let through; repeatable")
	a.dshHomeFlag(cmd)
	return group("adapter", "Be a host for another control plane", cmd)
}
