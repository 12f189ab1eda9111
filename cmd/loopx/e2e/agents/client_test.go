// Package agents_test uses loopx from inside agents: the MCP SDK's client and the real dsh, Claude
// Code and Codex, against the built program. Only the model is scripted.
package agents_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"loopx/cmd/loopx/loopxtest"
)

func TestMain(m *testing.M) { loopxtest.Main(m) }

// object is a JSON object on the wire.
type object = map[string]any

// client is a session with `loopx mcp`.
type client struct {
	*mcp.ClientSession
	t testing.TB
}

func connect(w *loopxtest.World, options *mcp.ClientOptions, protocol string) client {
	w.T.Helper()
	server := exec.Command(loopxtest.Binary(), "mcp")
	server.Dir, server.Env = w.Dir, w.Env
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test client"}, options).
		Connect(w.T.Context(), &mcp.CommandTransport{Command: server}, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	if err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() { session.Close() })
	return client{session, w.T}
}

// try returns the text of a tool's result, and whether the tool refused.
func (c client) try(tool string, arguments object) (text string, refused bool) {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		c.t.Fatalf("%s: %v", tool, err)
	}
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func call[T any](c client, tool string, arguments object) (result T) {
	c.t.Helper()
	text, refused := c.try(tool, arguments)
	if refused || json.Unmarshal([]byte(text), &result) != nil {
		c.t.Fatalf("%s: %s", tool, text)
	}
	return result
}

// goalIn returns the arguments of create_goal for goal g, with more fields.
func goalIn(w *loopxtest.World, more object) object {
	goal := object{
		"goal_id":   "g",
		"project":   w.Project,
		"objective": "问候 the world",
		"validate":  "test -f hello.txt",
		"todos":     []object{{"text": "Write hello.txt"}},
	}
	maps.Copy(goal, more)
	return goal
}
