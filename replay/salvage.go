package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// Fate is what a loss has done to a goal.
type Fate string

// The fates. Only a whole goal goes on by itself.
const (
	Whole Fate = "whole"
	// Shortened is a goal that has lost events. A salvage cancels it, and a restore pauses it.
	Shortened Fate = "shortened"
	// Doubtful is a goal whose last events may be among those that nobody can name. It is paused.
	Doubtful Fate = "doubtful"
	// Gone is a goal whose first event is lost.
	Gone Fate = "gone"
)

// Remains is what is left of a goal.
type Remains struct {
	GoalID string `json:"goal_id"`
	Fate   Fate   `json:"fate"`
	// Version is the last event that is linked to the first, and Debits counts the slots spent by then.
	Version uint64 `json:"version"`
	Debits  int    `json:"debits"`
	// Lost are the versions that are missing before the last event that is left.
	Lost []bus.Span `json:"lost_versions"`
	// Unlinked counts the intact events after Version. They stay on the bus, with no effect.
	Unlinked int `json:"unlinked_events"`
	// EndLost says that still later events are missing.
	EndLost bool `json:"end_lost"`
	// LostBlobs are the first few of its diffs, outputs and trees that are missing.
	LostBlobs []string `json:"lost_blobs"`
	// Patch is a file with all the work of an isolated goal, as far as its unlinked events show it.
	Patch string `json:"patch,omitempty"`
	// Done is set if the events that are left say so.
	Done bool `json:"done"`
	// State is empty unless the goal was stopped for this.
	State events.GoalState `json:"state,omitempty"`
}

// Salvaged says what was wrong with a store, and what has become of each goal.
type Salvaged struct {
	bus.Loss
	Goals []Remains `json:"goals"`
}

// Salvager settles the goals of a store that has lost something.
type Salvager struct {
	Verification
	// Home takes the store's caches.
	Home  string
	Actor string
	// Restoring says that a person has chosen to go back, so that a shortened goal may go on if they say so.
	Restoring bool
	// Rescue writes the patch of work that only unlinked events name. It returns the file, or "" if a tree is lost.
	Rescue func(ctx context.Context, b *bus.Bus, goalID string, work events.Span) (string, error)

	// Goals is set by Settle.
	Goals []Remains
}

// Settle is a bus.Settler.
func (s *Salvager) Settle(ctx context.Context, b *bus.Bus, loss bus.Loss) error {
	goals := store.New(b, s.Home)
	s.Goals = []Remains{}
	for _, goalID := range loss.Goals {
		remains, err := s.settleGoal(ctx, goals, goalID, loss)
		if err != nil {
			return fmt.Errorf("goal %s: %w", goalID, err)
		}
		s.Goals = append(s.Goals, remains)
	}
	return nil
}

func (s *Salvager) settleGoal(ctx context.Context, goals *store.Store, goalID string, loss bus.Loss) (Remains, error) {
	head, err := goals.Peek(ctx, goalID, 0)
	if err != nil {
		return Remains{}, err
	}
	remains, err := s.remainsOf(ctx, goals.Bus, head, loss)
	if err != nil || !head.Exists() || head.Importing {
		return remains, err
	}
	report, err := Verify(ctx, goals.Bus, goalID, s.Verification)
	if err != nil {
		return remains, err
	}
	remains.Debits = report.Debits
	for _, fault := range report.Faults {
		if fault.Kind == LostBlob {
			remains.LostBlobs = append(remains.LostBlobs, fault.Message)
		}
	}
	if remains.Fate == Whole || head.Cancelled {
		return remains, nil
	}
	// No turn may run on a history that is not whole. A goal that is done cannot be cancelled, but can be reopened.
	reason := fmt.Sprintf(s.reason(remains.Fate), remains.Version)
	stop := []aggregates.Command{aggregates.PauseGoal{Reason: reason}, aggregates.CancelTurn{}}
	remains.State = events.Paused
	if remains.Fate == Shortened && !s.Restoring && !head.Done {
		stop = []aggregates.Command{aggregates.CancelGoal{Reason: reason}}
		remains.State = events.Cancelled
	}
	_, err = goals.Do(ctx, goalID, s.Actor, stop...)
	return remains, err
}

func (s *Salvager) reason(fate Fate) string {
	switch {
	case fate == Doubtful:
		return "the store was damaged, and events after version %d may be lost"
	case s.Restoring:
		return "a backup was restored, and the events after version %d are lost"
	default:
		return "the store was damaged, and its history after version %d is lost"
	}
}

func (s *Salvager) remainsOf(ctx context.Context, b *bus.Bus, head *store.Head, loss bus.Loss) (Remains, error) {
	remains := Remains{
		GoalID: head.ID, Fate: Whole, Version: head.Version, Done: head.Done, EndLost: loss.Unseen[head.ID],
		Lost: []bus.Span{}, LostBlobs: []string{},
	}
	// Strays that no loss explains were forged, or are those of an earlier salvage.
	cut := head.Guard > head.Sequence && loss.Between(head.Sequence+1, head.Guard+1)
	switch {
	case !cut && !remains.EndLost:
		if !head.Done && !head.Cancelled && loss.Between(max(head.Guard, loss.Witnessed)+1, store.ToEnd) {
			remains.Fate = Doubtful
		}
		return remains, nil
	case head.Exists():
		remains.Fate = Shortened
	default:
		remains.Fate = Gone
	}
	rest, err := unlinkedOf(ctx, b, head)
	if err != nil {
		return remains, err
	}
	remains.Unlinked = len(rest.versions)
	last := head.Version
	for _, version := range rest.versions {
		if version > last+1 {
			remains.Lost = append(remains.Lost, bus.Span{First: last + 1, Last: version - 1})
		}
		last = version
	}
	// The work of a goal that is not isolated is in its directory.
	if rest.work.To.Pack != "" && !rest.work.From.IsZero() {
		remains.Patch, err = s.Rescue(ctx, b, head.ID, rest.work)
	}
	return remains, err
}

// unlinked is what the events after a hole still tell.
type unlinked struct {
	versions []uint64
	// work leads from the earliest tree that is known to the last that was accepted.
	work events.Span
}

func unlinkedOf(ctx context.Context, b *bus.Bus, head *store.Head) (rest unlinked, err error) {
	rest.work.From = head.Origin
	for message, err := range b.Read(ctx, head.ID, head.Sequence) {
		if err != nil {
			return rest, err
		}
		e, err := events.Decode(message.Body)
		if err != nil && !errors.Is(err, events.ErrNewer) || e.Version <= head.Version {
			continue
		}
		rest.versions = append(rest.versions, e.Version)
		switch data := e.Data.(type) {
		case *events.TurnClaimed:
			rest.work.From = cmp.Or(rest.work.From, data.Base)
		case *events.HeadMoved:
			rest.work.To = data.Tree
		case *events.TurnUndone:
			if data.OnHead {
				rest.work.To = data.Span.To
			}
		}
	}
	slices.Sort(rest.versions)
	rest.versions = slices.Compact(rest.versions)
	return rest, nil
}
