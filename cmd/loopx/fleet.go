package main

import (
	"github.com/spf13/cobra"

	"loopx/bus"
	"loopx/bus/cluster"
)

type fleetInit struct {
	services
	spec  cluster.Spec
	nodes []string
}

func newFleet(s services) *cobra.Command {
	c := &fleetInit{services: s}
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write the NATS configuration, and credentials for each role",
		Long: `Write a configuration file for each NATS node, and a credentials file for each of operator, scheduler,
worker, validator and subscriber. Run again, it rewrites the configuration and keeps the credentials.`,
		Example: "  loopx fleet init --dir fleet --node nats-1 --node nats-2 --node nats-3",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.spec.Dir, "dir", "", "the `directory` for the files")
	flags.StringSliceVar(&c.nodes, "node", nil, "a server's `HOST[:PORT]`; give one, or three or more")
	flags.StringSliceVar(&c.spec.Queues, "queue", nil, "a queue `name` that goals may use beside default; repeatable")
	flags.BoolVar(&c.spec.TLS, "tls", true, "encrypt clients and routes, under a new certificate authority")
	required(cmd, "dir", "node")
	return group("fleet", "Set up a bus for many machines", cmd)
}

func (c *fleetInit) run(*cobra.Command, []string) error {
	spec := c.spec
	for _, text := range c.nodes {
		node, err := cluster.ParseNode(text)
		if err != nil {
			return usageError{err}
		}
		spec.Nodes = append(spec.Nodes, node)
	}
	if err := cluster.Generate(spec); err != nil {
		return err
	}
	return c.print(spec)
}

func (c *fleetInit) print(spec cluster.Spec) error {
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
	return c.out.print(result, func() {
		c.out.Linef("On each node, one of:")
		for _, config := range result.Configs {
			c.out.Linef("  loopx serve --config %s", config)
		}
		c.out.Linef("\nThen, with LOOPX_SERVER=%s and only that role's file on each machine:", result.Server)
		for _, role := range []bus.Role{bus.Scheduler, bus.Worker, bus.Validator} {
			c.out.Linef("  loopx %s --creds %s", role, result.Creds[role])
		}
		c.out.Linef("  loopx status --creds %s", result.Creds[bus.Operator])
		c.out.Linef("  loopx events --follow --creds %s", result.Creds[bus.Subscriber])
	})
}
