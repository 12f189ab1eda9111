package main

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// longLived names the commands that stay, and so should stay small.
var longLived = []string{"serve", "scheduler", "worker", "validator", "ui", "mcp", "events", "deliver"}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "loopx",
		Short: "Run coding agents unattended: short turns, a budget, an independent validator and a log of why",
		Example: `  loopx demo
  loopx run "Make the tests pass" --validate "go test ./..."`,
		SilenceErrors: true, SilenceUsage: true, Version: version(),
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if a.format != "text" && !a.json() {
				return usagef("--format must be text or json, not %q", a.format)
			}
			if !slices.Contains(longLived, cmd.Name()) && os.Getenv("GOGC") == "" {
				// A command's heap is a few megabytes, which the default would collect every few milliseconds.
				debug.SetGCPercent(300)
			}
			err := cmd.ValidateRequiredFlags()
			if err == nil {
				err = cmd.ValidateFlagGroups()
			}
			a.parsed = err == nil
			return err
		},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.format, "format", "text", "text or json")
	flags.StringVar(&a.server, "server", "", "`URL`s of an external NATS bus (default: $LOOPX_SERVER, else the embedded bus)")
	flags.StringVar(&a.creds, "creds", "", "credentials `file` for that bus (default: $LOOPX_CREDS)")
	completeWith(root, "format", oneOf("text", "json"))

	section(root, "Get work done:", a.demoCommand(), a.runCommand(), a.statusCommand(), a.gateCommand(), a.replanCommand())
	section(root, "Goals, todos and turns:", a.goalCommand(), a.todoCommand(), a.turnCommand(), a.quotaCommand(), a.decisionCommand())
	section(root, "What happened, and why:",
		a.uiCommand(), a.evidenceCommand(), a.whyCommand(), a.replayCommand(), a.auditCommand(), a.eventsCommand(), a.webhookCommand())
	section(root, "A fleet:", a.fleetCommand(), a.serveCommand(), a.schedulerCommand(), a.workerCommand(), a.validatorCommand())
	section(root, "Inside an agent:", a.skillCommand(), a.mcpCommand(), a.adapterCommand())
	section(root, "This machine:", a.setupCommand(), a.doctorCommand(), a.gcCommand(), a.versionCommand())
	return root
}

func init() { cobra.EnableCommandSorting = false }

// section adds commands under one heading of the help.
func section(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

const groupAnnotation = "group"

// group returns a command that only holds others. Its example is the first of each of theirs.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var examples []string
	for _, command := range commands {
		first, _, _ := strings.Cut(command.Example, "\n")
		examples = append(examples, strings.TrimSuffix(first, " \\"))
	}
	parent := &cobra.Command{
		Use: name, Short: short, Example: strings.Join(examples, "\n"), Args: cobra.NoArgs,
		Annotations: map[string]string{groupAnnotation: "true"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SetOut(os.Stderr)
			_ = cmd.Help() // nothing more can be done if stderr is closed
			return exitStatus(exitUsage)
		},
	}
	parent.AddCommand(commands...)
	return parent
}

// required marks flags that a command cannot do without.
func required(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}
