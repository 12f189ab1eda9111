package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"loopx/events"
	"loopx/projections"
	"loopx/projections/feed"
)

// answerRead is how much of an answer is read, so that its connection can be used again.
const answerRead = 64 << 10

// cloudEvent is the JSON form of CloudEvents 1.0.
type cloudEvent struct {
	SpecVersion     string      `json:"specversion"`
	ID              string      `json:"id"`
	Source          string      `json:"source"`
	Type            string      `json:"type"`
	Time            events.Time `json:"time"`
	DataContentType string      `json:"datacontenttype"`
	// Summary is an extension: one line for a person. An attribute may hold no control character.
	Summary string       `json:"summary"`
	Data    events.Event `json:"data"`
}

// A letter is an event as it is posted. It is the same at every attempt, whoever makes it.
type letter struct {
	id   string
	body []byte
}

// letterOf takes the event's hash as the id: its writer cannot choose that, and it is safe in a header.
func letterOf(e events.Event) (letter, error) {
	summary := strings.Join(strings.FieldsFunc(projections.Describe(e), unicode.IsControl), " ")
	body, err := feed.JSON(cloudEvent{
		SpecVersion: "1.0", ID: string(e.Hash), Source: "/loopx/goals/" + e.GoalID, Type: "loopx." + string(e.Type),
		Time: e.Time, DataContentType: "application/json", Data: e,
		Summary: fmt.Sprintf("%s: %.500s", e.GoalID, summary),
	})
	return letter{string(e.Hash), body}, err
}

// refusal is an answer other than 2xx.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status)))
	if r.status/100 == 3 {
		text += ", and redirects are not followed: add a webhook for the final URL"
	}
	return text
}

// post makes one attempt. It uses the bare transport, which follows no redirect and quotes no URL in an error.
func (h hook) post(ctx context.Context, l letter, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := h.request(ctx, l)
	if err != nil {
		return err
	}
	answer, err := http.DefaultTransport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the receiver did not answer within %s", timeout)
	}
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	_, _ = io.CopyN(io.Discard, answer.Body, answerRead) // Only the status counts.
	if answer.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(answer.Header.Get("Retry-After"), 10, 16)
	return refusal{answer.StatusCode, time.Duration(seconds) * time.Second}
}

func (h hook) request(ctx context.Context, l letter) (*http.Request, error) {
	signer, err := standardwebhooks.NewWebhook(h.Secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(l.id, now, l.body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(l.body))
	if err != nil {
		return nil, errors.New("the webhook's URL is damaged: remove it and add it again")
	}
	request.Header.Set("Content-Type", "application/cloudevents+json; charset=utf-8")
	request.Header.Set("User-Agent", "loopx")
	request.Header.Set(standardwebhooks.HeaderWebhookID, l.id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}
