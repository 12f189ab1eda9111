package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"loopx/aggregates"
	"loopx/cmd/loopx/operator"
	"loopx/projections/words"
)

func usagef(format string, args ...any) error {
	return &aggregates.Error{Code: words.CodeUsage, Text: fmt.Sprintf(format, args...)}
}

// toolError is an error of a tool itself. Any other is the SDK's, about arguments that do not fit the schema.
type toolError struct{ error }

func markErrors[In, Out any](handle mcp.ToolHandlerFor[In, Out]) mcp.ToolHandlerFor[In, Out] {
	return func(ctx context.Context, request *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		result, out, err := handle(ctx, request, in)
		if err != nil {
			return nil, out, toolError{err}
		}
		return result, out, nil
	}
}

// codeErrors makes the text of a failed call the JSON that a failed command prints.
func codeErrors(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if call, is := result.(*mcp.CallToolResult); is && call != nil && call.GetError() != nil {
			call.Content = []mcp.Content{&mcp.TextContent{Text: failureText(call.GetError())}}
		}
		return result, err
	}
}

func failureText(err error) string {
	problem := words.Problem{Code: words.CodeUsage, Error: err.Error()}
	if failed, is := errors.AsType[toolError](err); is {
		problem = words.ProblemOf(failed.error)
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(operator.Failure{Problem: problem}) // strings always encode
	return strings.TrimSpace(text.String())
}
