package projections

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/events"
)

// Turn is the record of one turn, or of one check.
type Turn struct {
	TurnID     string          `json:"turn_id"`
	Purpose    events.Purpose  `json:"purpose"`
	TodoID     string          `json:"todo_id,omitempty"`
	AgentID    string          `json:"agent_id,omitempty"`
	InstanceID string          `json:"turn_instance_id,omitempty"`
	Envelope   events.Digest   `json:"envelope,omitempty"`
	Protected  []string        `json:"protected,omitempty"`
	Runner     *events.Runner  `json:"runner,omitempty"`
	StartedAt  events.Time     `json:"started_at"`
	EndedAt    events.Time     `json:"ended_at,omitempty"`
	Attempts   []Attempt       `json:"attempts"`
	Base       events.Tree     `json:"base,omitzero"`
	Onto       events.Tree     `json:"onto,omitzero"`
	Change     events.Change   `json:"change"`
	Result     *events.Result  `json:"result,omitempty"`
	Verdict    *events.Verdict `json:"verdict,omitempty"`
	// Outcome is absent while the turn is under way.
	Outcome       events.Outcome `json:"outcome,omitempty"`
	Reason        string         `json:"reason,omitempty"`
	Tokens        int64          `json:"tokens"`
	Debited       bool           `json:"debited"`
	CompletedTodo bool           `json:"completed_todo"`
	Undone        bool           `json:"undone,omitempty"`
}

// Attempt is one run of the host.
type Attempt struct {
	Attempt     int             `json:"attempt"`
	Worker      string          `json:"worker"`
	ClaimedAt   events.Time     `json:"claimed_at"`
	HostVersion string          `json:"host_version,omitempty"`
	Usage       events.Usage    `json:"usage"`
	Failure     *events.Failure `json:"failure,omitempty"`
}

// Failure returns the failure that ended the turn, or nil.
func (t *Turn) Failure() *events.Failure {
	if len(t.Attempts) == 0 {
		return nil
	}
	return t.Attempts[len(t.Attempts)-1].Failure
}

// Violations returns the boundaries that the host or the validator broke.
func (t *Turn) Violations() []events.Violation { return t.Change.ViolationsWith(t.Verdict) }

// Span returns all that the turn changed in its workspace, what its validator broke included.
func (t *Turn) Span() events.Span {
	span := events.Span{From: t.Base, To: t.Change.Tree}
	if t.Verdict != nil {
		span = events.Span{From: cmp.Or(t.Base, t.Verdict.Tree), To: cmp.Or(t.Verdict.Left, span.To)}
	}
	return span
}

// turnLog folds events into the records of the turns whose start it has seen.
type turnLog struct {
	turns []*Turn
	open  map[string]*Turn
}

func (l *turnLog) add(e events.Event) {
	switch data := e.Data.(type) {
	case *events.TurnStarted:
		turn := l.start(e, data.Opening)
		turn.AgentID, turn.InstanceID, turn.Envelope = data.AgentID, data.InstanceID, data.Envelope
	case *events.CheckStarted:
		l.start(e, data.Opening)
	default:
		if turn := l.open[e.TurnID]; turn != nil {
			if turn.add(e); turn.Outcome != "" {
				delete(l.open, e.TurnID)
			}
		}
	}
}

func (l *turnLog) start(e events.Event, opening events.Opening) *Turn {
	turn := &Turn{
		TurnID: e.TurnID, Purpose: opening.Purpose, TodoID: opening.TodoID, Protected: opening.Protected,
		Runner: opening.Runner, StartedAt: e.Time, Attempts: []Attempt{},
	}
	if l.open == nil {
		l.open = map[string]*Turn{}
	}
	l.open[e.TurnID], l.turns = turn, append(l.turns, turn)
	return turn
}

func (t *Turn) add(e events.Event) {
	switch data := e.Data.(type) {
	case *events.TurnClaimed:
		t.Base, t.Onto = data.Base, data.Onto
		t.Attempts = append(t.Attempts, Attempt{Attempt: data.Attempt, Worker: data.Worker, ClaimedAt: e.Time})
	case *events.ResultParsed:
		t.report(data.Report, &data.Result, nil)
	case *events.TurnFailed:
		t.report(data.Report, nil, &data.Failure)
	case *events.Validated:
		t.Verdict = &data.Verdict
	case *events.Checked:
		t.Verdict = &data.Verdict
	case *events.TodoCompleted:
		t.CompletedTodo = true
	case *events.QuotaDebited:
		t.Debited = true
	case *events.TurnEnded:
		t.EndedAt, t.Outcome, t.Reason = e.Time, data.Outcome, data.Reason
	case *events.CheckEnded:
		t.EndedAt, t.Outcome, t.Reason = e.Time, data.Outcome, data.Reason
	}
}

func (t *Turn) report(report events.Report, result *events.Result, failure *events.Failure) {
	if len(t.Attempts) == 0 {
		return
	}
	attempt := &t.Attempts[len(t.Attempts)-1]
	attempt.HostVersion, attempt.Usage, attempt.Failure = report.HostVersion, report.Usage, failure
	t.Change, t.Result = report.Change, result
	t.Tokens += report.Usage.Tokens()
}

// Turns returns the goal's turns from number first to last, with the checks among them.
// It reads only that part of the log.
func Turns(ctx context.Context, s *store.Store, head *store.Head, first, last int) ([]*Turn, error) {
	var log turnLog
	started := head.MarkBeforeTurn(first).Turns
	for e, err := range s.Events(ctx, head, head.MarkBeforeTurn(first)) {
		if err != nil {
			return nil, err
		}
		if _, starts := e.Data.(*events.TurnStarted); starts {
			started++
		}
		if wanted := started <= last && (started >= first || first <= 1); wanted || log.open[e.TurnID] != nil {
			log.add(e)
		} else if started > last && len(log.open) == 0 {
			break
		}
	}
	return log.records(head.Goal), nil
}

// TurnsSince returns the turns and checks that started after a mark.
func TurnsSince(ctx context.Context, s *store.Store, head *store.Head, mark store.Mark) ([]*Turn, error) {
	var log turnLog
	for e, err := range s.Events(ctx, head, mark) {
		if err != nil {
			return nil, err
		}
		log.add(e)
	}
	return log.records(head.Goal), nil
}

func (l *turnLog) records(g *aggregates.Goal) []*Turn {
	for _, turn := range l.turns {
		turn.Undone = g.Undone(turn.TurnID)
	}
	return append([]*Turn{}, l.turns...)
}

// FindTurn returns the record of a turn or a check.
func FindTurn(ctx context.Context, s *store.Store, head *store.Head, turnID string) (*Turn, error) {
	return FindTurnSince(ctx, s, head, store.Mark{}, turnID)
}

// FindTurnSince is FindTurn for a caller who knows that the turn began after a mark.
func FindTurnSince(ctx context.Context, s *store.Store, head *store.Head, mark store.Mark, turnID string) (*Turn, error) {
	if nearer := head.MarkBefore(turnID); nearer.Version > mark.Version {
		mark = nearer
	}
	var log turnLog
	for e, err := range s.Events(ctx, head, mark) {
		if err != nil {
			return nil, err
		}
		if e.TurnID == turnID {
			if log.add(e); len(log.turns) > 0 && len(log.open) == 0 {
				break
			}
		}
	}
	if len(log.turns) == 0 {
		return nil, fmt.Errorf("goal %s has no turn %.100q: `%s` shows them", head.ID, turnID, head.Command("turn list"))
	}
	return log.records(head.Goal)[0], nil
}

// NewestFirst returns a reversed copy of a list that is in the order of the log.
func NewestFirst[T any](items []T) []T {
	reversed := slices.Clone(items)
	slices.Reverse(reversed)
	return reversed
}
