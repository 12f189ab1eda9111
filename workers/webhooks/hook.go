// Package webhooks posts the log's events to the receivers that people have named.
package webhooks

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"loopx/bus"
	"loopx/events"
	"loopx/projections/feed"
)

const (
	secretPrefix = "whsec_"
	secretBytes  = 32
	maxURLLength = 4096
)

// hook is a webhook's record on the bus, which only operators and schedulers can read.
type hook struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	feed.Selection
	feed.Position
	// Holder is the dispatcher that delivers, for as long as it answers on the bus.
	Holder string `json:"holder,omitempty"`
	Progress
}

type record = feed.Record[hook]

// Progress says how delivery has gone.
type Progress struct {
	LastDelivery events.Time `json:"last_delivery,omitempty"`
	// Failures counts the attempts that have failed since the last delivery.
	Failures    int         `json:"failures"`
	LastError   string      `json:"last_error,omitempty"`
	LastErrorAt events.Time `json:"last_error_at,omitempty"`
}

// Receiver is where events are posted. All but its origin may be a credential, and is never shown.
type Receiver struct{ url *url.URL }

// ParseReceiver reads an http or https URL. Its errors do not repeat the text.
func ParseReceiver(text string) (Receiver, error) {
	if len(text) > maxURLLength {
		return Receiver{}, fmt.Errorf("a webhook's URL may have %d bytes at most", maxURLLength)
	}
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return Receiver{}, errors.New("a webhook needs a whole http or https URL, such as https://example.com/loopx")
	}
	parsed.RawQuery = strings.ReplaceAll(parsed.RawQuery, " ", "%20")
	return Receiver{parsed}, nil
}

// String returns the scheme and the host.
func (r Receiver) String() string { return r.url.Scheme + "://" + r.url.Host }

// Name returns a name for a webhook that was given none.
func (r Receiver) Name() string {
	if name := strings.NewReplacer(".", "-", ":", "-").Replace(r.url.Host); events.ValidID(name) {
		return name
	}
	return "webhook"
}

// Add makes a webhook for the events from now on, and returns the secret that signs them.
func Add(
	ctx context.Context, b *bus.Bus, name string, to Receiver, selection feed.Selection,
) (secret string, err error) {
	now, err := b.LastSequence(ctx)
	if err != nil {
		return "", err
	}
	key := make([]byte, secretBytes)
	rand.Read(key)
	secret = secretPrefix + base64.StdEncoding.EncodeToString(key)
	added := feed.NewRecord(b, bus.Webhooks, name, hook{
		URL:       to.url.String(),
		Secret:    secret,
		Selection: selection,
		Position:  feed.Position{After: now},
	})
	err = added.Write(ctx)
	if errors.Is(err, bus.ErrConflict) {
		err = fmt.Errorf("there is a webhook named %s already: "+
			"choose another with --name, or run `loopx webhook remove %[1]s`", name)
	}
	return secret, err
}

// Status is a webhook as it may be shown.
type Status struct {
	Name     string `json:"name"`
	Receiver string `json:"receiver"`
	feed.Selection
	// Lag counts the events that wait, up to feed.MaxBacklog.
	Lag int `json:"lag"`
	Progress

	holder string
}

// List returns every webhook, by name.
func List(ctx context.Context, b *bus.Bus) ([]Status, error) {
	records, err := feed.ReadRecords[hook](ctx, b, bus.Webhooks)
	if err != nil {
		return nil, err
	}
	list := make([]Status, len(records))
	for i, r := range records {
		list[i] = Status{Name: r.Name, Selection: r.Value.Selection, Progress: r.Value.Progress, holder: r.Value.Holder}
		if to, err := ParseReceiver(r.Value.URL); err == nil {
			list[i].Receiver = to.String()
		}
		list[i].Lag, err = feed.Backlog(ctx, b, r.Value.Selection, r.Value.Position)
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

// State sums up a webhook in a word.
type State string

// The states of a webhook. In all but the first, events wait.
const (
	CaughtUp   State = "ok"
	Delivering State = "delivering"
	Failing    State = "failing"
	// Unattended means that no live dispatcher holds the webhook.
	Unattended State = "unattended"
)

// State asks after the webhook's dispatcher, if events wait for it.
func (s Status) State(ctx context.Context, b *bus.Bus) (State, error) {
	if s.Lag == 0 {
		return CaughtUp, nil
	}
	held, err := holds(ctx, b, s.holder)
	switch {
	case !held:
		return Unattended, err
	case s.Failures > 0:
		return Failing, nil
	default:
		return Delivering, nil
	}
}

func holds(ctx context.Context, b *bus.Bus, holder string) (bool, error) {
	if holder == "" {
		return false, nil
	}
	return b.Alive(ctx, holder)
}
