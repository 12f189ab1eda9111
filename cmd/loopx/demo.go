package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"loopx/cmd/loopx/demo"
	"loopx/cmd/loopx/render"
	"loopx/workers/host"
)

func (a *app) demoCommand() *cobra.Command {
	var live bool
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch a whole goal, with a scripted model and no key", Args: cobra.NoArgs,
		Long: `Watch an agent add logging to a small Node program: a false claim is refused, a new constraint
supersedes a decision, and the log says why. The model is scripted and all else is real, so it needs
git and npm's registry. It uses the embedded bus, and a new folder under LOOPX_HOME that stays.`,
		Example: "  loopx demo\n  loopx demo --live",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context(), live) },
	}
	cmd.Flags().BoolVar(&live, "live", false, "use the real model, with the key in DEEPSEEK_API_KEY")
	return cmd
}

func (a *app) demo(ctx context.Context, live bool) error {
	if a.server != "" || a.creds != "" {
		return usagef("the demo runs only on the embedded bus: leave out --server and --creds")
	}
	otherBus := os.Getenv("LOOPX_SERVER") != ""
	if err := errors.Join(os.Unsetenv("LOOPX_SERVER"), os.Unsetenv("LOOPX_CREDS")); err != nil {
		return err
	}
	machine, err := a.machine()
	if err != nil {
		return err
	}
	stage := a.out
	if a.json() {
		stage = a.err
	}

	demo.Introduce(stage, live)
	env, stop, err := demo.Environment(ctx, machine, live, func(step host.Step) { a.err.Linef("%s", a.err.In(render.Faint, step.Text)) })
	if err != nil {
		return err
	}
	defer stop()
	if err := a.connect(ctx); err != nil {
		return err
	}
	a.Machine.Environ = env
	story := demo.Story{Node: a.Node, Out: stage, Live: live, Loopx: func(ctx context.Context, out *render.Terminal, args ...string) error {
		root := (&app{out: out, err: a.err, Operator: a.Operator}).rootCommand()
		root.SetArgs(args)
		return root.ExecuteContext(ctx)
	}}
	outcome, err := story.Tell(ctx)
	if err != nil {
		return err
	}
	return a.print(outcome, func() { demo.Invite(a.out, outcome, otherBus) })
}
