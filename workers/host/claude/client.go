package claude

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"loopx/events"
	"loopx/workers/host"
)

// line holds what is read from any line of the stream.
type line struct {
	Type, Subtype, Status string
	Version               string `json:"claude_code_version"`
	Event                 struct {
		Type    string
		Usage   usage
		Message struct{ Usage usage }
	}
	Message struct {
		Content []struct {
			Type, Name     string
			Input, Content json.RawMessage
		}
	}
	// Error is the class of an API error.
	Error     string
	RateLimit struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	// The rest is in the result.
	Result         string
	Errors         []string
	IsError        bool   `json:"is_error"`
	APIError       string `json:"api_error"`
	APIStatus      int    `json:"api_error_status"`
	StartupFailure string `json:"startup_failure_reason"`
	ModelUsage     map[string]struct{ InputTokens, CacheCreationInputTokens, CacheReadInputTokens, OutputTokens int64 }
}

type usage struct {
	Input        int64 `json:"input_tokens"`
	CacheWritten int64 `json:"cache_creation_input_tokens"`
	CacheRead    int64 `json:"cache_read_input_tokens"`
	Output       int64 `json:"output_tokens"`
}

func (u usage) onTopOf(base events.Usage) events.Usage {
	base.InputTokens += u.Input + u.CacheWritten
	base.CachedTokens += u.CacheRead
	base.OutputTokens += u.Output
	return base
}

// client follows one session.
type client struct {
	// announced is set if the coming reply's request has been counted. Older releases announce none.
	announced bool
	// before is the usage when the current reply began. Its events give totals for that reply.
	before     events.Usage
	errorClass string
	// resetsAt is when a used-up window of the user's plan opens again.
	resetsAt int64
}

func (c *client) hear(session *host.Session, raw []byte) {
	switch line := host.Decode[line](raw); line.Type {
	case "system":
		c.system(session, line)
	case "stream_event":
		c.meter(session, line)
	case "assistant", "user":
		c.errorClass = line.Error
		for _, block := range line.Message.Content {
			switch block.Type {
			case "tool_use":
				session.Tool(block.Name, block.Input)
			case "tool_result":
				session.CheckSandbox(host.Decode[string](block.Content))
			}
		}
	case "rate_limit_event":
		if line.RateLimit.Status == "rejected" {
			c.resetsAt = line.RateLimit.ResetsAt
		}
	case "result":
		c.conclude(session, line)
	}
}

func (c *client) system(session *host.Session, line line) {
	switch {
	case line.Subtype == "init":
		session.Booted()
		session.Version = "claude-code " + line.Version
	case line.Subtype == "api_retry":
		session.Report(host.StepRetry, line.Error)
	case line.Status == "requesting" && !c.announced:
		c.announced = true
		session.Step()
	}
}

func (c *client) meter(session *host.Session, line line) {
	switch line.Event.Type {
	case "message_start":
		if !c.announced {
			session.Step()
		}
		c.announced = false
		c.before = session.Usage()
		session.Reach(line.Event.Message.Usage.onTopOf(c.before))
	case "message_delta":
		session.Reach(line.Event.Usage.onTopOf(c.before))
	}
}

func (c *client) conclude(session *host.Session, result line) {
	// The result also counts requests that were not streamed, such as those for compaction.
	var total events.Usage
	for _, model := range result.ModelUsage {
		used := usage{model.InputTokens, model.CacheCreationInputTokens, model.CacheReadInputTokens, model.OutputTokens}
		total = used.onTopOf(total)
	}
	session.Reach(total)
	if result.Subtype == "success" && !result.IsError {
		session.Finish(result.Result, func(text string) { session.Send(userMessage(text)) })
	} else {
		session.Fail(c.classify(result))
	}
}

// kinds maps the errors of Claude Code that say more than an HTTP status does.
var kinds = map[string]events.FailureKind{
	"authentication_failed": events.AuthFailed,
	"billing_error":         events.QuotaExhausted,
	"rate_limit":            events.RateLimited,
	"invalid_request":       events.ContractRejected,
	"server_error":          events.ProviderOverloaded,
	"max_output_tokens":     events.OutputBudgetExhausted,
	"connection_failed":     events.TransportLost,
}

func (c *client) classify(result line) *events.Failure {
	signals := host.Signals{Messages: []string{cmp.Or(result.Result, strings.Join(result.Errors, "; "), result.Subtype)}}
	if result.APIStatus != 0 {
		signals.Statuses = []string{strconv.Itoa(result.APIStatus)}
	}
	if c.resetsAt != 0 {
		signals.RetryAfter = time.Until(time.Unix(c.resetsAt, 0))
	}
	failure := signals.Failure()
	failure.Kind = cmp.Or(kinds[result.APIError], kinds[c.errorClass], failure.Kind)
	if result.StartupFailure != "" {
		failure.Kind = events.EnvironmentFault
	}
	return failure
}
