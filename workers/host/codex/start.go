package codex

import (
	"cmp"
	"encoding/json"
	"strings"

	"loopx/events"
	"loopx/workers/host"
)

// The ids of the calls that start a turn, in order. Each is sent when the last is answered.
const (
	initializeID = iota + 1
	accountID
	configID
	threadID
	turnID
)

// object is a JSON object on the wire.
type object = map[string]any

type sandboxPolicy struct {
	Type          string `json:"type"`
	NetworkAccess bool   `json:"networkAccess"`
}

// reply holds what is read from the answer to any of those calls.
type reply struct {
	UserAgent          string
	Account            *struct{}
	RequiresOpenaiAuth bool
	Config             struct {
		MCPServers map[string]json.RawMessage `json:"mcp_servers"`
	}
	Thread struct{ ID string }
}

// advance takes the answer to one call, and makes the next.
func (c *client) advance(session *host.Session, id int, answer reply) {
	switch id {
	case initializeID:
		session.Booted()
		agent, _, _ := strings.Cut(answer.UserAgent, " ")
		_, version, _ := strings.Cut(agent, "/")
		session.Version = "codex " + version
		session.Send(host.NewCall(0, "initialized", nil))
		session.Send(host.NewCall(accountID, "account/read", object{}))
	case accountID:
		c.keyVariable = c.job.FirstSet(codexKey)
		if answer.Account == nil && answer.RequiresOpenaiAuth {
			if c.keyVariable = c.job.FirstSet(codexKey, openAIKey); c.keyVariable == "" {
				session.Fail(host.Fail(events.AuthFailed, "%v", errNoLogin))
				return
			}
		}
		session.Send(host.NewCall(configID, "config/read", object{"cwd": c.job.Dir}))
	case configID:
		session.Send(host.NewCall(threadID, "thread/start", c.threadParams(answer)))
	case threadID:
		c.thread = answer.Thread.ID
		session.Send(host.NewCall(turnID, "turn/start", object{
			"threadId": c.thread, "sandboxPolicy": c.sandbox,
			"input": []object{{"type": "text", "text": c.job.Request.Prompt()}},
		}))
	}
}

// threadParams keeps the user's settings, less whatever would act outside the sandbox or the meter.
func (c *client) threadParams(settings reply) object {
	servers := object{}
	for name := range settings.Config.MCPServers {
		servers[name] = object{"enabled": false}
	}
	overrides := object{
		"mcp_servers":                      servers,
		"notify":                           []string{},
		"features":                         object{"apps": false, "hooks": false, "multi_agent": false, "plugins": false},
		"shell_environment_policy.exclude": []string{codexKey, openAIKey},
	}
	// The turn widens the sandbox. A writable thread would make Codex save the project as trusted.
	params := object{"cwd": c.job.Dir, "approvalPolicy": "never", "sandbox": "read-only", "ephemeral": true, "config": overrides}
	if model := c.job.Host.Model; model != "" {
		params["model"] = model
	}
	if c.keyVariable != "" {
		// The app server reads a key from the environment only for a provider that names it.
		params["modelProvider"] = "loopx"
		overrides["model_providers.loopx"] = object{
			"name": "OpenAI by key", "wire_api": "responses", "env_key": c.keyVariable,
			"base_url":            cmp.Or(c.job.Variable(urlVariable), "https://api.openai.com/v1"),
			"request_max_retries": c.retries, "stream_max_retries": c.retries,
		}
	}
	return params
}
