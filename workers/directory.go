package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/proc"
	"loopx/workers/workspace"
)

// StepWait tells the person who watches why nothing is happening.
const StepWait host.StepKind = "wait"

// heldDirectory is a project directory whose lock this process holds.
type heldDirectory struct {
	*workspace.Directory
	project string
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

// hold waits for the directory's lock, then ends whatever the last holder left running.
func (n *Node) hold(ctx context.Context, g *aggregates.Goal, runner events.Runner) (*heldDirectory, error) {
	if len(g.Turns) > 0 && runner.Place == n.Machine.Place(runner.Project) {
		bringBack(runner.Project)
	}
	if err := n.Machine.checkHere(g, runner); err != nil {
		return nil, err
	}
	directory, err := workspace.OpenDirectory(n.Machine.Home, runner.Project)
	if err != nil {
		return nil, err
	}
	held := &heldDirectory{directory, runner.Project, flock.New(filepath.Join(directory.StateDir(), "lock"))}
	locked, err := held.lock.TryLock()
	if err == nil && !locked {
		n.OnStep("", host.Step{Kind: StepWait, Text: "another loopx is at work in " + runner.Project})
		err = held.await(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", runner.Project, err)
	}
	if err := proc.Sweep(ledgerOf(directory)); err != nil {
		held.release()
		return nil, err
	}
	return held, nil
}

// await blocks in the kernel rather than polling, which would never catch `run` between two turns.
func (d *heldDirectory) await(ctx context.Context) error {
	locked := make(chan error)
	go func() {
		select {
		case locked <- d.lock.Lock():
		case <-ctx.Done():
			d.release()
		}
	}()
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *heldDirectory) release() {
	if d != nil {
		_ = d.lock.Unlock() // the kernel lets go at exit anyway
	}
}

// tenantFile names the last goal that worked in a directory. No other can have left anything
// unfinished there, since this one would then have been refused.
func tenantFile(directory *workspace.Directory) string {
	return filepath.Join(directory.StateDir(), "tenant")
}

// otherTenant returns the last goal that worked in the directory, unless that is g.
func (n *Node) otherTenant(ctx context.Context, directory *workspace.Directory, g *aggregates.Goal) (*aggregates.Goal, error) {
	named, _ := os.ReadFile(tenantFile(directory)) // a new directory has none
	goalID, sameBus := strings.CutPrefix(string(named), n.Store.Bus.ID()+" ")
	if !sameBus || goalID == g.ID {
		return nil, nil
	}
	head, err := n.Store.Load(ctx, goalID)
	if errors.Is(err, aggregates.ErrNoGoal) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return head.Goal, nil
}

// moveIn makes the directory g's, or says which other goal has left something there.
func (n *Node) moveIn(ctx context.Context, held *heldDirectory, g *aggregates.Goal) (*aggregates.Assessment, error) {
	other, err := n.otherTenant(ctx, held.Directory, g)
	if err != nil {
		return nil, err
	}
	if other != nil {
		if refusal := other.Occupies(); refusal != nil {
			return refusal, nil
		}
		if _, err := n.shelve(ctx, held, other); err != nil {
			return nil, err
		}
	}
	file, tenant := tenantFile(held.Directory), n.Store.Bus.ID()+" "+g.ID
	if named, _ := os.ReadFile(file); string(named) == tenant {
		return nil, nil
	}
	return nil, cmp.Or(os.WriteFile(busMarker(held.Directory, n.Store.Bus.ID()), nil, 0o600), os.WriteFile(file, []byte(tenant), 0o600))
}

// busMarker notes that goals of a bus have snapshots in a directory's store.
func busMarker(directory *workspace.Directory, busID string) string {
	return filepath.Join(directory.StateDir(), "bus-"+busID)
}

// shelve takes a gated todo's edits out of the directory, where the goal asks for that.
func (n *Node) shelve(ctx context.Context, held *heldDirectory, g *aggregates.Goal) (*aggregates.Goal, error) {
	todo := g.ToShelve()
	if todo == nil {
		return g, nil
	}
	if _, err := held.Undo(ctx, todo.Edits.Span); err != nil {
		return nil, fmt.Errorf("cannot put aside the edits of todo %s: %w; answer its gate, or cancel it", todo.TodoID, err)
	}
	change, err := n.do(ctx, bus.Scheduler, g.ID, aggregates.ShelveEdits{TodoID: todo.TodoID})
	if err != nil {
		return nil, err
	}
	return change.Goal, nil
}
