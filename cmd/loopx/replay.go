package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/cmd/loopx/render"
	"loopx/projections"
	"loopx/replay"
)

// atPoint makes cmd act on a goal at the point that --at names, or else at its end.
func (a *app) atPoint(cmd *cobra.Command, run func(ctx context.Context, head *store.Head, at replay.Point, args []string) error) *cobra.Command {
	text := cmd.Flags().String("at", "", "a `VERSION|TIME` in the past, such as 42, \"2026-03-01 14:30\" or 2026-03-01T14:30:00Z")
	completeWith(cmd, "at", cobra.NoFileCompletions)
	return a.onGoal(cmd, func(ctx context.Context, head *store.Head, args []string) (err error) {
		var at replay.Point
		if cmd.Flags().Changed("at") {
			if at, err = replay.ParsePoint(*text, time.Local); err != nil {
				return usagef("--at %w", err)
			}
		}
		if err := at.Check(head.Goal); err != nil {
			return err
		}
		return run(ctx, head, at, args)
	})
}

// noteRounding says so when the version shown is not the one that was asked for.
func (a *app) noteRounding(at replay.Point, shown uint64) {
	if at.Version != 0 && at.Version != shown {
		a.err.Linef("Version %d lies inside a decision, whose events count all or none, so this is version %d.", at.Version, shown)
	}
}

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay", Short: "Rebuild a goal from its log: the timeline, and the state now or at a past point",
		Long:    "Rebuild a goal from its first event, and show its timeline and state. It reads the log, and runs nothing.",
		Example: "  loopx replay\n  loopx replay --goal-id g --at 42 --no-timeline\n  loopx replay --at \"2026-03-01 14:30\" --format json",
	}
	quiet := cmd.Flags().Bool("no-timeline", false, "show only the state")
	loaded := a.atPoint(cmd, func(ctx context.Context, head *store.Head, at replay.Point, _ []string) error {
		return a.showReplay(at, head.Version, *quiet, func(visit func(replay.Step) error) (*aggregates.Goal, error) {
			return replay.Walk(ctx, a.Store.Bus, head, at, visit)
		})
	}).RunE
	cmd.RunE = a.connected(func(cmd *cobra.Command, args []string) error {
		if a.goalID == "" || cmd.Flags().Changed("at") {
			return loaded(cmd, args)
		}
		return a.showReplay(replay.Point{}, 0, *quiet, func(visit func(replay.Step) error) (*aggregates.Goal, error) {
			return replay.WalkAll(cmd.Context(), a.Store, a.goalID, visit)
		})
	})
	return cmd
}

// showReplay prints the steps of a walk and the state that it ends in. latest is the goal's last
// version, or 0 if the walk ends there.
func (a *app) showReplay(at replay.Point, latest uint64, quiet bool, walk func(visit func(replay.Step) error) (*aggregates.Goal, error)) error {
	const faultsListed = 10
	buffer := bufio.NewWriterSize(a.out.Writer, 64<<10)
	out, list := *a.out, timelineJSON{Writer: buffer}
	out.Writer = buffer
	show := out.Timeline()
	if a.json() {
		show = list.add
	}
	var faults []string
	g, err := walk(func(step replay.Step) error {
		for _, fault := range step.Faults[:min(len(step.Faults), faultsListed-len(faults))] {
			faults = append(faults, fault.Message)
		}
		if !quiet {
			show(step)
		}
		return nil
	})
	var state *projections.Status
	if err == nil {
		state = new(projections.StatusOf(g, at.Moment(g, a.Store.Time())))
	}
	switch {
	case a.json() && (err == nil || list.begun):
		err = list.end(state, faults, err)
	case err == nil:
		showReplayed(&out, *state, max(latest, state.Version), quiet)
	}
	if err = cmp.Or(err, buffer.Flush()); err == nil {
		a.noteRounding(at, g.Version)
	}
	return err
}

func showReplayed(t *render.Terminal, state projections.Status, latest uint64, first bool) {
	if !first {
		t.Linef("")
	}
	t.Linef("%s", t.In(render.Faint, fmt.Sprintf("State at version %d of %d, reached on %s", state.Version, latest, render.Clock(state.UpdatedAt))))
	if state.Version < latest {
		state.NextCommand = "" // it is too late for that
	}
	t.Status(state)
}

// timelineJSON writes one object whose timeline is never held in memory. So "ok" comes after that,
// when it is known. A failed write shows when the writer is flushed.
type timelineJSON struct {
	*bufio.Writer
	begun bool
}

func (t *timelineJSON) add(step replay.Step) {
	for _, e := range step.Events {
		line, _ := json.Marshal(struct { // cannot fail for a time that was stored
			replay.Citation
			Text string `json:"text"`
		}{replay.Cite(e), projections.Describe(e)})
		before := ",\n    "
		if !t.begun {
			before, t.begun = "{\n  \"timeline\": [\n    ", true
		}
		_, _ = t.WriteString(before)
		_, _ = t.Write(line)
	}
}

func (t *timelineJSON) end(state *projections.Status, faults []string, failure error) error {
	result := struct {
		OK      bool                `json:"ok"`
		Error   string              `json:"error,omitempty"`
		GoalID  string              `json:"goal_id,omitempty"`
		Version uint64              `json:"version,omitempty"`
		State   *projections.Status `json:"state,omitempty"`
		Faults  []string            `json:"faults,omitempty"`
	}{OK: failure == nil, State: state, Faults: faults}
	if failure == nil {
		result.GoalID, result.Version = state.GoalID, state.Version
	} else {
		result.Error, failure = failure.Error(), exitStatus(exitFailed)
	}
	object, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	if t.begun {
		object = append([]byte("\n  ],"), object[1:]...)
	}
	_, _ = t.Write(append(object, '\n'))
	return failure
}

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "why [TODO]", Short: "Explain why a goal or a todo is, or was, running, blocked or done",
		Example: "  loopx why\n  loopx why todo-2\n  loopx why --goal-id g --at 42",
	}
	named := a.idArgument(cmd, "todo-id", a.fromGoal(todoIDs))
	return a.atPoint(cmd, func(ctx context.Context, head *store.Head, at replay.Point, args []string) error {
		why, err := replay.Why(ctx, a.Store, head, named(args), at)
		if err != nil {
			return err
		}
		defer a.noteRounding(at, why.Version)
		return a.print(why, func() {
			a.out.Explanation(why, at != replay.Point{})
			a.out.Warnings(head.Faults)
		})
	})
}
