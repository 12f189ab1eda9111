package host

import (
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"loopx/events"
)

// Limits on the decisions of one result. What is over them is clipped or left out.
const (
	maxDecisions     = 20
	maxDecisionText  = 600
	maxDecisionItems = 8
	maxDecisionItem  = 400
	maxDecisionBytes = 48 << 10
)

// Limits on the findings of one review.
const (
	maxFindings = 10
	maxFinding  = 800
)

// object is a JSON object from a host. Unlike a struct it keeps keys case-sensitive, and lets
// one field of the wrong type spoil no other.
type object map[string]json.RawMessage

// field decodes one field. It reports false only if the field is there and is neither a T nor null.
func field[T any](o object, name string) (T, bool) {
	var value, zero T
	if raw, present := o[name]; present && json.Unmarshal(raw, &value) != nil {
		return zero, false
	}
	return value, true
}

func (o object) text(name string, limit int) string {
	text, _ := field[string](o, name)
	return clip(text, limit)
}

// texts reads a list of strings, or one string as a list of one.
func (o object) texts(name string) ([]string, bool) {
	if text, _ := field[string](o, name); text != "" {
		return []string{text}, true
	}
	return field[[]string](o, name)
}

// ParseMessage finds the result in a model's last message. A message with no JSON object, or with
// several results, means Wait. It takes time in proportion to the text.
func ParseMessage(text string) (events.Result, *events.Failure) {
	found, results, objects := findResult(text)
	switch {
	case results > 1:
		return waitResult("ambiguous_host_result", "The last message held more than one result object."), nil
	case objects == 0:
		return waitResult("no_typed_host_result", "The last message held no valid JSON result object."), nil
	case results == 0:
		return events.Result{}, Fail(events.ContractRejected, "the last message holds JSON, but no object with a result_kind")
	}
	return found.result(found.kind(), true)
}

func waitResult(classification, summary string) events.Result {
	return events.Result{Kind: events.Wait, Classification: classification, Summary: summary}
}

// findResult counts the top-level objects of text and those with a result_kind, and returns the
// last of the latter.
func findResult(text string) (found object, results, objects int) {
	for candidate := range objectsIn(text) {
		objects++
		if _, has := candidate["result_kind"]; has {
			found = candidate
			results++
		}
	}
	return found, results, objects
}

// objectsIn yields the top-level JSON objects of text. After a false start it goes on from the
// byte that was wrong, so no part of the text is scanned again and again.
func objectsIn(text string) iter.Seq[object] {
	return func(yield func(object) bool) {
		for {
			start := strings.IndexByte(text, '{')
			if start < 0 {
				return
			}
			text = text[start:]
			if inside := strings.TrimLeft(text[1:], " \t\r\n"); inside == "" || inside[0] != '"' && inside[0] != '}' {
				text = inside
				continue
			}
			var found object
			decoder := json.NewDecoder(strings.NewReader(text))
			err := decoder.Decode(&found)
			if syntax, broken := errors.AsType[*json.SyntaxError](err); broken {
				text = text[max(1, syntax.Offset-1):]
				continue
			}
			if err != nil || !yield(found) {
				return
			}
			text = text[decoder.InputOffset():]
		}
	}
}

func (o object) kind() events.ResultKind { return events.ResultKind(o.text("result_kind", maxLabel)) }

// result reads the fields of a result, and our own as well if extended is set.
func (o object) result(kind events.ResultKind, extended bool) (events.Result, *events.Failure) {
	if !slices.Contains(events.ResultKinds, kind) {
		return events.Result{}, Fail(events.ContractRejected, "result_kind is %s, which is not one of %v",
			clip(string(o["result_kind"]), maxLabel), events.ResultKinds)
	}
	result := events.Result{
		Kind:              kind,
		Classification:    o.text("classification", maxLabel),
		Summary:           o.text("summary", maxSummary),
		RecommendedAction: o.text("recommended_action", maxAction),
		NextAction:        o.text("next_action", maxAction),
	}
	if extended {
		result.TodoComplete, _ = field[bool](o, "todo_complete")
		result.CommitMessage = o.commitMessage()
		result.Decisions = o.decisions()
		result.Plan = o.plan()
		result.Review = o.review()
	}
	return result, nil
}

// commitMessage cuts between words, since the redactor would not know the first half of a secret.
func (o object) commitMessage() string {
	whole, _ := field[string](o, "commit_message")
	whole = strings.TrimSpace(whole)
	message := clip(whole, maxCommitMessage)
	if message == whole {
		return message
	}
	return strings.TrimRightFunc(message, func(r rune) bool { return r > ' ' && r < utf8.RuneSelf }) + "..."
}

func (o object) decisions() []events.Choice {
	var choices []events.Choice
	items, _ := field[[]json.RawMessage](o, "decisions")
	size := 0
	for _, item := range items[:min(len(items), maxDecisions)] {
		var fields object
		if json.Unmarshal(item, &fields) != nil {
			fields = object{"text": item}
		}
		choice := events.Choice{
			Text:         fields.text("text", maxDecisionText),
			Alternatives: fields.decisionItems("alternatives"),
			Reasons:      fields.decisionItems("reasons"),
			Evidence:     fields.decisionItems("evidence"),
		}
		size += len(choice.Text) + sizeOf(choice.Alternatives, choice.Reasons, choice.Evidence)
		if size > maxDecisionBytes {
			break
		}
		if choice.Text != "" {
			choices = append(choices, choice)
		}
	}
	return choices
}

func (o object) decisionItems(name string) []string {
	return o.items(name, maxDecisionItems, maxDecisionItem)
}

// review returns nil unless the verdict is one of the two.
func (o object) review() *events.Review {
	fields, _ := field[object](o, "review")
	verdict := events.ReviewVerdict(fields.text("verdict", maxLabel))
	if verdict != events.Approve && verdict != events.Revise {
		return nil
	}
	return &events.Review{Verdict: verdict, Findings: fields.items("findings", maxFindings, maxFinding)}
}

// items reads a list of texts, up to count of them. An item that is not a string is kept as its JSON,
// since models like to give measurements and findings as objects.
func (o object) items(name string, count, limit int) []string {
	items, isList := field[[]json.RawMessage](o, name)
	if !isList {
		items = []json.RawMessage{o[name]}
	}
	var texts []string
	for _, item := range items[:min(len(items), count)] {
		var text string
		if json.Unmarshal(item, &text) != nil {
			text = strings.ToValidUTF8(string(item), "")
		}
		text = clip(text, limit)
		if text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func sizeOf(lists ...[]string) (size int) {
	for _, text := range slices.Concat(lists...) {
		size += len(text)
	}
	return size
}
