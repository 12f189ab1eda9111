package codex

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/proc"
)

// client follows one thread through one turn.
type client struct {
	// rules is what the sandbox is to allow.
	rules   proc.Rules
	job     host.Job
	retries uint64
	// keyVariable holds the key to use. It is empty when Codex uses its own login.
	keyVariable string

	thread      string
	lastMessage string
	// stepping is set while a model request is counted and has not yet reported its tokens.
	stepping bool
	// spoke is set if the latest item was a message, after which the turn may simply end.
	spoke bool
	// resetsAt is when a used-up window of the user's plan opens again.
	resetsAt int64
}

// notification holds what is read from the parameters of any notification.
type notification struct {
	ThreadID string
	Item     struct {
		Type, Text, Command, AggregatedOutput string
		Changes                               []struct{ Path string }
	}
	TokenUsage struct {
		Total struct{ InputTokens, CachedInputTokens, OutputTokens int64 }
	}
	RateLimits struct{ Primary, Secondary window }
	Error      turnError
	WillRetry  bool
	Turn       struct {
		Status string
		Error  turnError
	}
}

type window struct {
	UsedPercent float64
	ResetsAt    int64
}

type turnError struct {
	Message        string
	CodexErrorInfo json.RawMessage
}

func (c *client) hear(session *host.Session, line []byte) {
	message := session.Receive(line)
	switch {
	case message.Error != nil:
		session.Fail(host.Fail(events.EnvironmentFault, "codex refused the turn: %s", message.Error.Message))
	case message.ReplyTo != 0:
		c.advance(session, message.ReplyTo, host.Decode[reply](message.Result))
	default:
		if note := host.Decode[notification](message.Params); note.ThreadID == c.thread || note.ThreadID == "" {
			c.follow(session, message.Method, note)
		}
	}
}

func (c *client) follow(session *host.Session, method string, note notification) {
	item := note.Item
	switch method {
	case "turn/started":
		c.step(session)
	case "item/started":
		c.step(session)
		c.spoke = item.Type == "agentMessage"
		if item.Command != "" {
			session.Report(host.StepTool, item.Command)
		}
		for _, change := range item.Changes {
			session.Report(host.StepTool, "edit "+strings.TrimPrefix(change.Path, c.job.Dir+"/"))
		}
	case "item/completed":
		session.CheckSandbox(item.AggregatedOutput)
		if item.Type == "agentMessage" {
			c.lastMessage = item.Text
		}
	case "thread/tokenUsage/updated":
		total := note.TokenUsage.Total
		c.meter(session, events.Usage{
			InputTokens:  total.InputTokens - total.CachedInputTokens,
			CachedTokens: total.CachedInputTokens,
			OutputTokens: total.OutputTokens,
		})
	case "account/rateLimits/updated":
		for _, window := range []window{note.RateLimits.Primary, note.RateLimits.Secondary} {
			if window.UsedPercent >= 100 {
				c.resetsAt = max(c.resetsAt, window.ResetsAt)
			}
		}
	case "error":
		if note.WillRetry {
			session.Report(host.StepRetry, note.Error.Message)
		}
	case "turn/completed":
		if note.Turn.Status == "completed" {
			session.Finish(c.lastMessage, func(text string) { c.ask(session, reminderID, text) })
		} else {
			session.Fail(c.classify(note.Turn.Error))
		}
	}
}

// step counts a model request at its first sign, since Codex does not announce them.
func (c *client) step(session *host.Session) {
	if !c.stepping {
		c.stepping = true
		session.Step()
	}
}

// meter takes the total that ends each step. Unless the model has just spoken, another follows.
func (c *client) meter(session *host.Session, total events.Usage) {
	if total.Tokens() <= session.Usage().Tokens() {
		return
	}
	c.step(session)
	session.Reach(total)
	c.stepping = false
	if !c.spoke {
		c.step(session)
	}
	c.spoke = false
}

// kinds maps the error codes of Codex that need no HTTP status to be understood.
var kinds = map[string]events.FailureKind{
	"unauthorized":                   events.AuthFailed,
	"usageLimitExceeded":             events.QuotaExhausted,
	"apiKeySpendLimitExceeded":       events.QuotaExhausted,
	"projectSpendLimitExceeded":      events.QuotaExhausted,
	"organizationSpendLimitExceeded": events.QuotaExhausted,
	"rateLimitExceeded":              events.RateLimited,
	"serverOverloaded":               events.ProviderOverloaded,
	"internalServerError":            events.ProviderOverloaded,
	"flexUnavailable":                events.ProviderCapacity,
	"contextWindowExceeded":          events.ContractRejected,
	"badRequest":                     events.ContractRejected,
	"modelNotFound":                  events.ContractRejected,
	"sandboxError":                   events.EnvironmentFault,
}

func (c *client) classify(reported turnError) *events.Failure {
	signals := host.Signals{Messages: []string{reported.Message}}
	if c.resetsAt != 0 {
		signals.RetryAfter = time.Until(time.Unix(c.resetsAt, 0))
	}
	// A code that is an object tells of a failed connection, with the status if there was one.
	for _, detail := range host.Decode[map[string]struct{ HTTPStatusCode int }](reported.CodexErrorInfo) {
		if detail.HTTPStatusCode != 0 {
			signals.Statuses = append(signals.Statuses, strconv.Itoa(detail.HTTPStatusCode))
		} else {
			signals.Codes = append(signals.Codes, "transport")
		}
	}
	failure := signals.Failure()
	code := host.Decode[string](reported.CodexErrorInfo)
	message := strings.ToLower(reported.Message)
	kind, known := kinds[code]
	switch {
	case code == "usageLimitExceeded" && (failure.RetryAfter > 0 || strings.Contains(message, "try again")):
		// A plan's window opens again by itself, unlike an empty balance.
		failure.Kind = events.RateLimited
	case known:
		failure.Kind = kind
	case strings.Contains(message, "max_output_tokens"):
		failure.Kind = events.OutputBudgetExhausted
	case strings.HasPrefix(message, "stream disconnected") && failure.Kind == events.UnknownFailure:
		failure.Kind = events.TransportLost
	}
	return failure
}
