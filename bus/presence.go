package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"loopx/events"
)

const (
	// frozenAfter is how long a process that listens may take to answer.
	frozenAfter = 2 * time.Second
	// rollCallQuiet ends a roll call when nobody else has answered for this long.
	rollCallQuiet = 100 * time.Millisecond

	// After a break, others get this long to reconnect before they count as gone.
	reconnectGrace = 2 * time.Second
	// After the embedded server starts, and on a cluster, where the other side's node may just have died,
	// there may be a break that this process did not see.
	unseenBreakGrace = 500 * time.Millisecond

	rollCallTopic = "roll"
	driversTopic  = "drivers"
	maxMembers    = 4096
)

// presenceRoles are the roles that can be present. Each answers on subjects of its own.
var presenceRoles = []Role{Operator, Scheduler, Worker, Validator}

// Member describes a live process of the fleet.
type Member struct {
	ID          string      `json:"id"`
	Role        Role        `json:"role"`
	Machine     string      `json:"machine"`
	PID         int         `json:"pid"`
	Queues      []string    `json:"queues"`
	Concurrency int         `json:"concurrency"`
	Busy        int         `json:"busy"`
	Version     string      `json:"version"`
	Since       events.Time `json:"since"`
}

func presenceSubject(role Role, topic string) string {
	return "loopx.presence." + string(role) + "." + topic
}

// aliveTopic lets an id be any text.
func aliveTopic(id string) string { return string(events.DigestOf([]byte(id))) }

func goalTopic(goalID string) string { return "goal-" + aliveTopic(goalID) }

// Announce answers Alive(id) until stop is called. With describe, it also answers Members.
func (b *Bus) Announce(id string, describe func() Member) (stop func(), err error) {
	answers := map[string]func() Member{}
	if describe != nil {
		answers[rollCallTopic] = describe
	}
	return b.answer(id, answers)
}

// Drive answers Alive(id), and says that this process drives the goal, until stop is called.
func (b *Bus) Drive(id, goalID string) (stop func(), err error) {
	goal := func() Member { return Member{ID: goalID} }
	return b.answer(id, map[string]func() Member{goalTopic(goalID): goal, driversTopic: goal})
}

// answer listens on id's own topic, and on those of answers.
func (b *Bus) answer(id string, answers map[string]func() Member) (stop func(), err error) {
	if err := b.require("announce itself", presenceRoles...); err != nil {
		return nil, err
	}
	answers[aliveTopic(id)] = func() Member { return Member{ID: id} }
	var subs []*nats.Subscription
	stop = func() {
		for _, sub := range subs {
			_ = sub.Unsubscribe()
		}
	}
	for topic, answer := range answers {
		sub, err := b.conn.Subscribe(presenceSubject(b.role, topic), func(msg *nats.Msg) {
			body, _ := json.Marshal(answer())
			_ = msg.Respond(body)
		})
		if err != nil {
			stop()
			return nil, fmt.Errorf("announce %s: %w", id, err)
		}
		subs = append(subs, sub)
	}
	_, err = retry(b.link.life, func() (struct{}, error) { return struct{}{}, b.flush(b.link.life) })
	if err != nil {
		stop()
		return nil, fmt.Errorf("announce %s: %w", id, err)
	}
	return stop, nil
}

// flush returns once the server has taken in everything sent so far.
func (b *Bus) flush(ctx context.Context) error {
	_, err := once(ctx, b, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, b.conn.FlushWithContext(ctx)
	})
	return err
}

// Alive reports whether the process that announced id still answers.
// It fails if this process is the one that is cut off.
func (b *Bus) Alive(ctx context.Context, id string) (bool, error) {
	began := time.Now()
	for attempt := 0; ; attempt++ {
		asked := time.Now()
		answers, err := b.poll(ctx, aliveTopic(id), 1)
		if len(answers) > 0 {
			return true, nil
		}
		settled := !asked.Before(b.settled(began))
		if err == nil && settled && b.clustered.Load() {
			// A node that is cut off hears from nobody.
			err = b.awaitMajority(ctx, asked)
		}
		if err != nil && (!Passing(err) || time.Since(began) > answerTimeout) {
			return false, fmt.Errorf("cannot tell whether %s is alive: %w", id, err)
		}
		if err == nil && settled && !asked.Before(b.settled(began)) {
			return false, nil
		}
		if err := Sleep(ctx, backOff(attempt)); err != nil {
			return false, err
		}
	}
}

// settled returns the time from which a lack of answers means that the other side is gone.
func (b *Bus) settled(began time.Time) time.Time {
	var unseenBreak time.Time
	if b.embedded != nil {
		unseenBreak = b.embedded.login.Load().Started
	} else if b.clustered.Load() {
		unseenBreak = began
	}
	regained := b.link.lastReconnect()
	if b.sentinel != nil {
		regained = b.sentinel.lastRegained()
	}
	return later(unseenBreak.Add(unseenBreakGrace), regained.Add(reconnectGrace))
}

// Members returns the processes that answer a roll call, by role and id.
func (b *Bus) Members(ctx context.Context) ([]Member, error) {
	members, err := retry(ctx, func() ([]Member, error) { return b.poll(ctx, rollCallTopic, maxMembers) })
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.ID, b.ID))
	})
	return members, err
}

// Driven reports whether any process says now that it drives the goal. It is for showing, not for deciding:
// unlike Alive, it gives a process that is reconnecting no time.
func (b *Bus) Driven(ctx context.Context, goalID string) (bool, error) {
	answers, err := retry(ctx, func() ([]Member, error) { return b.poll(ctx, goalTopic(goalID), 1) })
	return len(answers) > 0, err
}

// DrivenGoals is Driven for all goals, in one roll call.
func (b *Bus) DrivenGoals(ctx context.Context) (map[string]bool, error) {
	goals, err := retry(ctx, func() ([]Member, error) { return b.poll(ctx, driversTopic, maxMembers) })
	if err != nil {
		return nil, err
	}
	driven := map[string]bool{}
	for _, goal := range goals {
		driven[goal.ID] = true
	}
	return driven, nil
}

// poll asks every role about a topic, and gathers answers until it has enough or no more come.
func (b *Bus) poll(ctx context.Context, topic string, enough int) ([]Member, error) {
	in, err := b.openInbox(ctx, enough+len(presenceRoles))
	if err != nil {
		return nil, err
	}
	defer in.close()
	for _, role := range presenceRoles {
		if err := in.send(ctx, &nats.Msg{Subject: presenceSubject(role, topic)}); err != nil {
			return nil, err
		}
	}
	var members []Member
	absent := 0
	silence := frozenAfter
	for absent < len(presenceRoles) && len(members) < enough {
		msg, err := in.next(ctx, silence)
		if err != nil {
			return nil, err
		}
		if msg == nil {
			// Silence says something only if the server can still be heard, and nothing came meanwhile.
			if err := b.flush(ctx); err != nil || len(in.answers) == 0 {
				return members, err
			}
			continue
		}
		if status(msg) == statusNoResponders {
			absent++
			continue
		}
		var member Member
		if err := json.Unmarshal(msg.Data, &member); err == nil {
			members = append(members, member)
			silence = rollCallQuiet
		}
	}
	return members, nil
}
