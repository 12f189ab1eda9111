package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/cmd/loopx/goalspec"
	"loopx/cmd/loopx/render"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/dsh"
)

func (a *app) setupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "setup", Short: "Install the pinned dsh runtime now, rather than on first use", Args: cobra.NoArgs, Example: "  loopx setup",
		RunE: func(cmd *cobra.Command, _ []string) error {
			machine, err := a.machine()
			if err != nil {
				return err
			}
			installed, err := dsh.Install(cmd.Context(), machine.CacheDir, machine.Environ, func(step host.Step) { a.err.Linef("%s", step.Text) })
			if err != nil {
				return err
			}
			result := struct {
				Version string `json:"dsh_version"`
				Dir     string `json:"dir"`
				Node    string `json:"node"`
			}{dsh.Version, installed.Dir, installed.Node}
			return a.print(result, func() { a.out.Linef("dsh %s is ready in %s, on %s", dsh.Version, installed.Dir, installed.Node) })
		},
	}
}

type finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func (a *app) doctorCommand() *cobra.Command {
	runner := aggregates.DefaultSettings().Runner
	cmd := &cobra.Command{
		Use: "doctor", Short: "Say what is missing, and how to get it", Args: cobra.NoArgs, Example: "  loopx doctor",
		RunE: func(cmd *cobra.Command, _ []string) error {
			machine, err := a.machine()
			if err != nil {
				return err
			}
			findings := []finding{findGit(cmd.Context())}
			for _, found := range dsh.Diagnose(cmd.Context(), machine.HostConfig("", runner, nil)) {
				findings = append(findings, finding(found))
			}
			findings = append(findings, a.findBus(cmd.Context()))
			healthy := !slices.ContainsFunc(findings, func(f finding) bool { return !f.OK })
			result := struct {
				Checks []finding `json:"checks"`
			}{findings}
			return a.conclude(healthy, exitFailed, result, func() { a.showFindings(findings) })
		},
	}
	goalspec.BindDsh(cmd.Flags(), &runner.Host.Dsh, "dsh-", "")
	return cmd
}

func (a *app) showFindings(findings []finding) {
	for _, f := range findings {
		mark := a.out.In(render.Good, "ok     ")
		if !f.OK {
			mark = a.out.In(render.Bad, "missing")
		}
		a.out.Linef("%s  %-8s %s", mark, f.Name, f.Detail)
		a.out.Block(strings.Repeat(" ", 18), f.Fix)
	}
}

func findGit(ctx context.Context) finding {
	version, err := exec.CommandContext(ctx, "git", "--version").Output()
	if err != nil {
		return finding{Name: "git", Detail: err.Error(), Fix: "Install git 2.39 or later with your system's package manager."}
	}
	return finding{Name: "git", OK: true, Detail: strings.TrimSpace(string(version))}
}

func (a *app) findBus(ctx context.Context) finding {
	if err := a.connect(ctx); err != nil {
		return finding{Name: "bus", Detail: err.Error(), Fix: "Check LOOPX_HOME, or --server and --creds."}
	}
	health, err := a.Store.Bus.Inspect(ctx)
	if err != nil {
		return finding{Name: "bus", Detail: err.Error()}
	}
	where := fmt.Sprintf("at %s, %s", health.URL, english.Plural(health.Replicas, "replica", ""))
	if health.Embedded {
		where = "embedded, in " + a.Machine.Home
	}
	return finding{Name: "bus", OK: len(health.Problems) == 0, Detail: "NATS " + health.Version + ", " + where, Fix: strings.Join(health.Problems, "\n")}
}

func version() string {
	if info, known := debug.ReadBuildInfo(); known && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the versions of loopx, its event schema and its dsh", Args: cobra.NoArgs, Example: "  loopx version",
		RunE: func(*cobra.Command, []string) error {
			result := struct {
				Version string `json:"version"`
				Schema  int    `json:"event_schema"`
				Dsh     string `json:"dsh_version"`
				Go      string `json:"go"`
			}{version(), events.Schema, dsh.Version, runtime.Version()}
			return a.print(result, func() {
				a.out.Linef("loopx %s (event schema %d, dsh %s, %s)", result.Version, result.Schema, result.Dsh, result.Go)
			})
		},
	}
}
