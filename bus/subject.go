package bus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"loopx/events"
)

const (
	eventPrefix = "loopx.events."
	// storedPrefix is where the server repeats each event once it has stored it.
	storedPrefix = "loopx.stored."
	stagedHeader = "Loopx-Staged"
	wholeLog     = ">"

	maxTokenLength = 128
)

// Subject is an event's address: loopx.events.<goal>.<Type>.<queue>.
type Subject struct {
	GoalID string
	Type   events.Type
	Queue  string
}

// placeholder is the subject of the empty message that keeps a lost event's sequence. No goal has its id.
// Its queue is the id that the log got when the loss was found.
var placeholder = Subject{GoalID: "~", Type: "Lost"}

// Message is one stored event.
type Message struct {
	Subject
	Body []byte
	// Staged marks part of an unfinished import.
	Staged bool
	// Sequence is the place in the log. It is set on read.
	Sequence uint64
}

// Filter selects messages. An empty field selects all.
type Filter struct {
	GoalID string
	Types  []events.Type
	Queue  string
}

// tokens spells the subject without its prefix. An empty field becomes a wildcard.
func (s Subject) tokens() string {
	return cmp.Or(s.GoalID, "*") + "." + cmp.Or(string(s.Type), "*") + "." + cmp.Or(s.Queue, "*")
}

// covers reports whether other matches s, whose empty fields are wildcards.
func (s Subject) covers(other Subject) bool {
	return other == Subject{cmp.Or(s.GoalID, other.GoalID), cmp.Or(s.Type, other.Type), cmp.Or(s.Queue, other.Queue)}
}

func (s Subject) wire() string { return eventPrefix + s.tokens() }

// goalPattern must be spelled alike in every guard: a cluster compares guards in flight as plain strings.
func goalPattern(goalID string) string { return eventPrefix + goalID + ".>" }

func newMessage(subject string, header nats.Header, body []byte, sequence uint64) Message {
	goalID, rest, _ := strings.Cut(strings.TrimPrefix(subject, eventPrefix), ".")
	eventType, queue, _ := strings.Cut(rest, ".")
	return Message{Subject{goalID, events.Type(eventType), queue}, body, header.Get(stagedHeader) != "", sequence}
}

// checkTokens refuses text that would change the meaning of a subject.
func checkTokens(tokens ...string) error {
	foreign := func(r rune) bool {
		return r != '-' && r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	for _, token := range tokens {
		if token == "" || len(token) > maxTokenLength || strings.ContainsFunc(token, foreign) {
			return fmt.Errorf("%.140q cannot be a name on the bus: use 1 to %d letters, digits, - and _",
				token, maxTokenLength)
		}
	}
	return nil
}

func (f Filter) check() error {
	tokens := []string{cmp.Or(f.GoalID, "all"), cmp.Or(f.Queue, "all")}
	for _, eventType := range f.Types {
		tokens = append(tokens, string(eventType))
	}
	return checkTokens(tokens...)
}

// widest returns the one subject that covers the filter. It may cover other types too.
func (f Filter) widest() Subject {
	subject := Subject{GoalID: f.GoalID, Queue: f.Queue}
	if len(f.Types) == 1 {
		subject.Type = f.Types[0]
	}
	return subject
}

// pattern is widest, in the form that the server matches fastest.
func (f Filter) pattern() string {
	switch subject := f.widest(); subject {
	case Subject{}:
		return wholeLog
	case Subject{GoalID: f.GoalID}:
		return goalPattern(f.GoalID)
	default:
		return subject.wire()
	}
}

func (f Filter) wants(s Subject) bool {
	return s.Type != placeholder.Type && f.widest().covers(s) &&
		(len(f.Types) == 0 || slices.Contains(f.Types, s.Type))
}
