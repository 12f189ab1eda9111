package workers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"loopx/aggregates"
	"loopx/aggregates/state"
	"loopx/bus"
	"loopx/events"
	"loopx/projections/words"
	"loopx/workers/host"
	"loopx/workers/proc"
	"loopx/workers/workspace"
)

// StepWait tells the person who watches why nothing is happening.
const StepWait host.StepKind = "wait"

// Directories takes turns with other goals in the directories that are worked on in place.
type Directories struct {
	log     *Log
	machine *Machine
	watcher *Watcher
}

// HeldDirectory is a project directory whose lock this process holds.
type HeldDirectory struct {
	*workspace.Directory
	Project string
	lock    *flock.Flock
}

func ledgerOf(directory *workspace.Directory) string {
	return filepath.Join(directory.StateDir(), "processes")
}

// bringBack makes an empty project again if a turn deleted the folder itself, so that the loss is
// recorded like any other and can be undone.
func bringBack(project string) {
	_ = os.Mkdir(project, 0o755) // it usually exists, and any other failure shows at once
}

// Hold waits for the directory's lock, then ends whatever the last holder left running.
func (n *Directories) Hold(ctx context.Context, g *state.Goal, runner events.Runner) (*HeldDirectory, error) {
	if len(g.Turns) > 0 && runner.Place == n.machine.Place(runner.Project) {
		bringBack(runner.Project)
	}
	if err := n.machine.CheckHere(g.ID, runner); err != nil {
		return nil, err
	}
	directory, err := workspace.OpenDirectory(n.machine.Home, runner.Project)
	if err != nil {
		return nil, err
	}
	held := &HeldDirectory{directory, runner.Project, flock.New(filepath.Join(directory.StateDir(), "lock"))}
	locked, err := held.lock.TryLock()
	if err == nil && !locked {
		n.watcher.OnStep("", host.Step{Kind: StepWait, Text: "another loopx is at work in " + runner.Project})
		err = held.await(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", runner.Project, err)
	}
	if err := proc.Sweep(ledgerOf(directory)); err != nil {
		held.Release()
		return nil, err
	}
	return held, nil
}

// await blocks in the kernel rather than polling, which would never catch `run` between two turns.
func (d *HeldDirectory) await(ctx context.Context) error {
	locked := make(chan error)
	go func() {
		select {
		case locked <- d.lock.Lock():
		case <-ctx.Done():
			d.Release()
		}
	}()
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Release lets the lock go. The directory may be nil.
func (d *HeldDirectory) Release() {
	if d != nil {
		_ = d.lock.Unlock() // the kernel lets go at exit anyway
	}
}

// tenantFile names the last goal that worked in a directory. No other can have left anything
// unfinished there, since this one would then have been refused.
func tenantFile(directory *workspace.Directory) string {
	return filepath.Join(directory.StateDir(), "tenant")
}

// otherTenant returns the last goal that worked in the directory, unless that is the one named.
func (n *Directories) otherTenant(ctx context.Context, dir *workspace.Directory, goalID string) (*state.Goal, error) {
	named, _ := os.ReadFile(tenantFile(dir)) // a new directory has none
	otherID, sameBus := strings.CutPrefix(string(named), n.log.store.Bus.ID()+" ")
	if !sameBus || otherID == goalID {
		return nil, nil
	}
	head, err := n.log.store.Load(ctx, otherID)
	if errors.Is(err, aggregates.ErrNoGoal) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return head.Goal, nil
}

// Occupant returns what another goal has left in a goal's directory, or nil.
func (n *Directories) Occupant(ctx context.Context, goalID string, r events.Runner) (*aggregates.Assessment, error) {
	if !n.machine.IsHere(r) {
		return nil, nil
	}
	directory, err := workspace.OpenDirectory(n.machine.Home, r.Project)
	if err != nil {
		return nil, err
	}
	other, err := n.otherTenant(ctx, directory, goalID)
	if other == nil {
		return nil, err
	}
	return aggregates.Occupies(other), nil
}

// MoveIn makes the directory a goal's, unless another goal has left something there.
func (n *Directories) MoveIn(ctx context.Context, held *HeldDirectory, goalID string) error {
	other, err := n.otherTenant(ctx, held.Directory, goalID)
	if err != nil {
		return err
	}
	if other != nil {
		if occupant := aggregates.Occupies(other); occupant != nil {
			return fmt.Errorf("%s: %s", words.Reason(*occupant), words.Next(*occupant))
		}
		shelve := func(d *aggregates.Draft) error { return held.shelve(ctx, d) }
		if _, err := n.log.decide(ctx, bus.Scheduler, wake{goalID: other.ID}, shelve); err != nil {
			return err
		}
	}
	busID := n.log.store.Bus.ID()
	file, tenant := tenantFile(held.Directory), busID+" "+goalID
	if named, _ := os.ReadFile(file); string(named) == tenant {
		return nil
	}
	if err := os.WriteFile(BusMarker(held.Directory, busID), nil, 0o600); err != nil {
		return err
	}
	return os.WriteFile(file, []byte(tenant), 0o600)
}

// BusMarker notes that goals of a bus have snapshots in a directory's store.
func BusMarker(directory *workspace.Directory, busID string) string {
	return filepath.Join(directory.StateDir(), "bus-"+busID)
}

// shelve takes a gated todo's edits out of the directory, where the goal asks for that.
func (d *HeldDirectory) shelve(ctx context.Context, draft *aggregates.Draft) error {
	todo := aggregates.ToShelve(draft.Goal)
	if todo == nil {
		return nil
	}
	if _, err := d.Undo(ctx, todo.Edits.Span); err != nil {
		return fmt.Errorf("cannot put aside the edits of todo %s: %w; answer its gate, or cancel it", todo.TodoID, err)
	}
	return draft.Decide(aggregates.ShelveEdits{TodoID: todo.TodoID})
}
