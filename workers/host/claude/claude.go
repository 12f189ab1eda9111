// Package claude runs a turn on Claude Code, headless, with its commands in its own sandbox.
package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/runtimes"
	"loopx/workers/host/scratch"
)

const (
	urlVariable = "ANTHROPIC_BASE_URL"
	// sandboxVariable set to "off" is for a container that is itself the sandbox.
	sandboxVariable = "LOOPX_CLAUDE_SANDBOX"
)

var (
	keyVariables   = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}
	cloudVariables = []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"}
)

// object is a JSON object on the wire.
type object = map[string]any

// Adapter is the claude-code host.
type Adapter struct{}

// Check implements host.Adapter.
func (Adapter) Check(ctx context.Context, config host.Config) error {
	// On macOS a login is in the keychain, and settings may name a helper that gives the key.
	mayBeLoggedIn := runtime.GOOS == "darwin" ||
		config.HasFile("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json", "settings.json")
	if !mayBeLoggedIn && config.FirstSet(slices.Concat(keyVariables, cloudVariables)...) == "" {
		return errors.New("no credentials for Claude Code: run `claude auth login`, or set " + keyVariables[0])
	}
	_, _, err := prepare(ctx, config, config.Env)
	return err
}

// Provider implements host.Adapter.
func (Adapter) Provider(config host.Config) string {
	return host.ProviderKey("anthropic", config.Variable(urlVariable))
}

func sandboxed(config host.Config) bool { return config.Variable(sandboxVariable) != "off" }

// prepare returns the launcher, and env with the tools of the sandbox in reach.
func prepare(ctx context.Context, config host.Config, env []string) (argv, withTools []string, err error) {
	argv, err = config.Launcher("claude", "@anthropic-ai/claude-code")
	if err != nil || !sandboxed(config) {
		return argv, env, err
	}
	withTools, err = WithSandboxTools(ctx, runtimes.For(config), env)
	return argv, withTools, err
}

// WithSandboxTools returns env with the programs that the sandbox needs on its PATH.
func WithSandboxTools(ctx context.Context, cache runtimes.Cache, env []string) ([]string, error) {
	if runtime.GOOS != "linux" {
		return env, nil
	}
	for _, tool := range []struct{ program, pkg string }{{"bwrap", "bubblewrap"}, {"socat", "socat"}} {
		withTool, err := cache.WithTool(ctx, env, tool.program, tool.pkg)
		if err != nil {
			return nil, fmt.Errorf("the sandbox of Claude Code needs bubblewrap and socat: install both, "+
				"or set %s=off in a container that is itself the sandbox (%w)", sandboxVariable, err)
		}
		env = withTool
	}
	return env, nil
}

// Run implements host.Adapter.
func (Adapter) Run(ctx context.Context, job host.Job) host.Outcome {
	return scratch.Run(ctx, job, func(space *scratch.Space) (host.Outcome, error) {
		argv, env, err := prepare(ctx, job.Config, slices.Concat(job.Environ(keyVariables...), space.Env(), []string{
			"CLAUDECODE=", // Set when loopx itself runs under Claude Code, which then refuses to nest.
			"CLAUDE_CODE_TMPDIR=" + space.Temp,
			"CLAUDE_CODE_MAX_RETRIES=" + cmp.Or(job.Variable("CLAUDE_CODE_MAX_RETRIES"), "2"),
			"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1",
			"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
			"DISABLE_AUTOUPDATER=1",
		}))
		if err != nil {
			return host.Outcome{}, err
		}
		env, err = enclose(job, space, env)
		if err != nil {
			return host.Outcome{}, err
		}
		job.Jail = space.Jail
		argv = append(argv, arguments(job, space)...)
		defer scratch.MountPoints(job.Dir)()
		if top := space.Commands().At(job.Dir).Path; top != job.Dir && job.Dir != job.Project {
			defer scratch.MountPoints(top)()
		}
		return host.Converse(ctx, job, host.Program{
			Name: "claude", Argv: argv, Dir: job.Dir, Env: env,
			Secrets:  job.Secrets(keyVariables...),
			Greeting: userMessage(job.Request.Prompt()),
			Farewell: object{"type": "control_request", "request_id": "stop", "request": object{"subtype": "interrupt"}},
			Hear:     new(client).hear,
		}), nil
	})
}

func userMessage(text string) object {
	return object{"type": "user", "message": object{"role": "user", "content": text}}
}

// arguments allows edits within the workspace and any command within the sandbox. Whatever else
// would need a person's approval is denied. The project's own settings are not read, since they
// can run programs outside the sandbox.
func arguments(job host.Job, space *scratch.Space) []string {
	tools, allowed := "Read,Glob,Grep,Bash,Write,Edit", "Read,Glob,Grep,Bash"
	if job.Request.Brief.Purpose == events.Planning {
		tools, allowed = "Read,Glob,Grep", "Read,Glob,Grep"
	}
	args := []string{
		"--print", "--input-format", "stream-json", "--output-format", "stream-json",
		"--verbose", "--include-partial-messages", "--no-session-persistence",
		"--strict-mcp-config", "--setting-sources", "user", "--settings", settings(job, space),
		"--permission-mode", "acceptEdits", "--tools", tools, "--allowedTools", allowed,
		"--append-system-prompt", "If the project has a CLAUDE.md or an AGENTS.md, read it first.",
	}
	if job.Host.Model != "" {
		args = append(args, "--model="+job.Host.Model)
	}
	return args
}

func settings(job host.Job, space *scratch.Space) string {
	var hidden []object
	for _, name := range keyVariables {
		hidden = append(hidden, object{"name": name, "mode": "deny"})
	}
	denied := []string{}
	closed := space.Commands().Closed()
	for _, path := range closed {
		denied = append(denied, "Read(/"+path+")", "Edit(/"+path+")")
	}
	encoded, _ := json.Marshal(object{ // Only strings, booleans, lists and objects come here.
		"disableAllHooks": true,
		"permissions":     object{"deny": denied},
		"sandbox": object{
			"enabled": sandboxed(job.Config), "failIfUnavailable": true, "allowUnsandboxedCommands": false,
			"filesystem":  object{"allowWrite": space.Writable(), "denyRead": closed},
			"network":     object{"allowedDomains": []string{"*"}, "allowLocalBinding": true, "allowAllUnixSockets": true},
			"credentials": object{"envVars": hidden},
		},
	})
	return string(encoded)
}
