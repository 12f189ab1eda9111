package main

import (
	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/bus/cluster"
)

func (a *app) fleetCommand() *cobra.Command {
	var spec cluster.Spec
	cmd := &cobra.Command{
		Use: "init", Short: "Write the NATS configuration, and credentials for each role", Args: cobra.NoArgs,
		Long: `Write a configuration file for each NATS node, and a credentials file for each of operator, scheduler,
worker, validator and subscriber. Run again, it rewrites the configuration and keeps the credentials.`,
		Example: "  loopx fleet init --dir fleet --node nats-1 --node nats-2 --node nats-3",
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Dir, "dir", "", "the `directory` for the files")
	nodes := flags.StringSlice("node", nil, "a server's `HOST[:PORT]`; give one, or three or more")
	flags.StringSliceVar(&spec.Queues, "queue", nil, "a queue `name` that goals may use beside default; repeatable")
	flags.BoolVar(&spec.TLS, "tls", true, "encrypt clients and routes, under a new certificate authority")
	required(cmd, "dir", "node")
	cmd.RunE = func(*cobra.Command, []string) error {
		for _, text := range *nodes {
			node, err := cluster.ParseNode(text)
			if err != nil {
				return usageError{err}
			}
			spec.Nodes = append(spec.Nodes, node)
		}
		if err := cluster.Generate(spec); err != nil {
			return err
		}
		return a.showFleetFiles(spec)
	}
	return group("fleet", "Set up a bus for many machines", cmd)
}

func (a *app) showFleetFiles(spec cluster.Spec) error {
	result := struct {
		Server  string              `json:"server"`
		Configs []string            `json:"configs"`
		Creds   map[bus.Role]string `json:"creds"`
	}{Server: spec.ServerURL(), Creds: map[bus.Role]string{}}
	for _, node := range spec.Nodes {
		result.Configs = append(result.Configs, spec.ConfigFile(node))
	}
	for _, role := range bus.Roles {
		result.Creds[role] = spec.CredsFile(role)
	}
	return a.print(result, func() {
		a.out.Linef("On each node, one of:")
		for _, config := range result.Configs {
			a.out.Linef("  loopx serve --config %s", config)
		}
		a.out.Linef("\nThen, with LOOPX_SERVER=%s and only that role's file on each machine:", result.Server)
		for _, role := range []bus.Role{bus.Scheduler, bus.Worker, bus.Validator} {
			a.out.Linef("  loopx %s --creds %s", role, result.Creds[role])
		}
		a.out.Linef("  loopx status --creds %s", result.Creds[bus.Operator])
		a.out.Linef("  loopx events --follow --creds %s", result.Creds[bus.Subscriber])
	})
}
