package workers

import (
	"context"
	"errors"
	"sync"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// Session runs the three roles in this process, each on a consumer of its own, for the turns of
// one goal that it starts or takes over. Its methods are for one goroutine.
type Session struct {
	*Node
	goalID string
	// onChange is given the goal whenever it may have changed, with the events if they are this process's.
	onChange func(store.Change)

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	changed chan struct{}
	leave   func()

	// adopted holds the ids of the turns that were taken over from a dead process.
	adopted sync.Map
	held    *heldDirectory
}

// errClosed is the cause of a session's end when nothing went wrong.
var errClosed = errors.New("the session is closed")

// idleCheck is how often a waiting session looks for changes that wake none of its roles.
const idleCheck = time.Second

// Open starts the roles for a goal, from its head on. They stop when ctx ends or on Close.
func (n *Node) Open(ctx context.Context, head *store.Head, onChange func(store.Change)) (*Session, error) {
	leave, err := n.Store.Bus.Announce(n.ID, nil)
	if err != nil {
		return nil, err
	}
	s := &Session{Node: n, goalID: head.ID, onChange: onChange, changed: make(chan struct{}, 1), leave: leave}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	n.OnAppend = onChange
	for role, handle := range s.roles() {
		s.running.Go(func() {
			err := n.Store.Bus.ConsumeGoal(s.ctx, role, head.ID, head.Guard, func(message bus.Message) { s.dispatch(handle, wakeOf(message)) })
			if err != nil {
				s.stop(err)
			}
		})
	}
	return s, nil
}

// Close stops the roles. A host that was running is reported as interrupted, and its turn settled.
func (s *Session) Close() error {
	interrupted := s.ctx.Err() != nil
	s.stop(errClosed)
	s.running.Wait()
	defer s.leave()
	defer s.release()
	if !interrupted {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), 10*time.Second)
	defer cancel()
	_, err := s.settle(ctx, wake{goalID: s.goalID})
	return err
}

func (s *Session) roles() map[bus.Role]handler {
	return map[bus.Role]handler{
		bus.Scheduler: s.settle,
		bus.Worker:    s.ownTurns(s.exclusive(bus.Worker, s.work)),
		bus.Validator: s.ownTurns(s.exclusive(bus.Validator, s.validate)),
	}
}

// ownTurns keeps a role off the turns of other processes.
func (s *Session) ownTurns(handle handler) handler {
	return func(ctx context.Context, w wake) (time.Time, error) {
		head, err := s.Store.LoadSince(ctx, w.goalID, w.sequence)
		if err != nil {
			return time.Time{}, err
		}
		if turn := head.Turn(w.turnID); turn == nil || !s.owns(turn) {
			return time.Time{}, nil
		}
		return handle(ctx, w)
	}
}

func (s *Session) owns(turn *aggregates.Turn) bool {
	_, adopted := s.adopted.Load(turn.ID)
	return adopted || turn.Owner == s.ID
}

// dispatch calls a role until its part is over. An error ends the session, and leaves the turn
// for the next command.
func (s *Session) dispatch(handle handler, w wake) {
	s.running.Go(func() {
		defer s.signal()
		for {
			again, err := handle(s.ctx, w)
			if err != nil {
				s.stop(err)
			}
			if err != nil || again.IsZero() {
				return
			}
			select {
			case <-s.ctx.Done():
				return
			case <-s.SleepUntil(again):
			}
		}
	})
}

func (s *Session) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// load returns the goal's latest state, and shows it.
func (s *Session) load() (*store.Head, error) {
	head, err := s.Store.Load(s.ctx, s.goalID)
	if err != nil {
		return nil, s.explain(err)
	}
	s.onChange(store.Change{Head: head})
	return head, nil
}

// explain replaces the error of a call that was cut short with the reason why the session ended.
func (s *Session) explain(err error) error {
	if err != nil && s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return err
}

// pause waits until the goal may have changed, or until a time if one is given.
func (s *Session) pause(until events.Time) error {
	var due <-chan time.Time
	if until != 0 {
		due = s.SleepUntil(until.Std())
	}
	select {
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	case <-s.changed:
	case <-due:
	case <-time.After(idleCheck):
	}
	return nil
}

// await returns once a turn has ended, and takes it over if its process dies first.
func (s *Session) await(turnID string) (*store.Head, error) {
	for {
		head, err := s.load()
		if err != nil || head.Turn(turnID) == nil {
			return head, err
		}
		if _, err := s.adoptOrphans(head.Goal); err != nil {
			return nil, err
		}
		if err := s.pause(0); err != nil {
			return nil, err
		}
	}
}

// occupy returns the goal's state, in place with the directory held: that of its open turn if it
// has one, else the one that request asks for.
func (s *Session) occupy(request TurnRequest) (*store.Head, error) {
	for {
		head, err := s.load()
		if err != nil || head.Settings.Isolated {
			return head, err
		}
		runner := request.runner(head.Goal)
		if len(head.Turns) > 0 {
			runner = head.Turns[0].Runner
		}
		if s.held != nil && s.held.project == runner.Project {
			return head, nil
		}
		s.release()
		if s.held, err = s.hold(s.ctx, head.Goal, runner); err != nil {
			return nil, s.explain(err)
		}
	}
}

func (s *Session) release() {
	s.held.release()
	s.held = nil
}
