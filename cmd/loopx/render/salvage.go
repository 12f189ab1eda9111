package render

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"loopx/aggregates"
	"loopx/bus"
	"loopx/events"
	"loopx/projections/words"
	"loopx/replay"
)

// Salvaged shows what was damaged, and what that has cost.
func (t *Terminal) Salvaged(result replay.Salvaged) {
	if len(result.Flaws) == 0 {
		t.Linef("The store is whole, so nothing was changed.")
		return
	}
	t.Linef("%s", t.In(Strong, "Damage"))
	for _, flaw := range result.Flaws {
		t.Wrapped("  ", "    ", flaw.String())
	}
	if result.Mended > 0 {
		t.Linef("  %s had one flipped bit, which was put right.", english.Plural(result.Mended, "record", ""))
	}
	if result.Kept != "" {
		t.Linef("  The files are kept as they were in %s", result.Kept)
	}
	t.remains(result)
	for _, bucket := range result.Records {
		t.Warnings([]string{fmt.Sprintf("some of the %s may be lost, or older than they were", bucket)})
	}
}

// Restored shows what a backup has brought back, and what it lacks.
func (t *Terminal) Restored(made events.Time, result replay.Salvaged) {
	t.Linef("Restored the backup of %s.", made.Std().Local().Format("2006-01-02 15:04:05"))
	if result.Kept != "" {
		t.Linef("What it replaced is kept in %s", result.Kept)
	}
	t.remains(result)
}

func (t *Terminal) remains(result replay.Salvaged) {
	t.Heading("Goals")
	var whole []string
	for _, goal := range result.Goals {
		if goal.Fate == replay.Whole && len(goal.LostBlobs) == 0 {
			whole = append(whole, goal.GoalID)
			continue
		}
		t.Wrapped(Sprintf("  %s ", t.In(Strong, goal.GoalID)), "    ", lossOf(goal))
		for _, blob := range goal.LostBlobs {
			t.Wrapped("    ", "      ", blob)
		}
		if goal.Patch != "" {
			t.Linef("    Its accepted work, with that of the unlinked turns, is the patch %s", goal.Patch)
		}
		if next := afterLoss(goal); next != "" {
			t.Wrapped("    ", "    ", next)
		}
	}
	switch len(whole) {
	case len(result.Goals):
		t.Linef("  No goal has lost anything (%s).", english.Plural(len(whole), "goal", ""))
	case 0:
	default:
		t.Linef("  Whole: %s", aggregates.ListSome(whole))
	}
}

func lossOf(goal replay.Remains) string {
	kept := fmt.Sprintf("keeps events 1 to %d, with %s spent.", goal.Version, english.Plural(goal.Debits, "slot", ""))
	switch goal.Fate {
	case replay.Whole:
		return "keeps all its events, but not all that they name:"
	case replay.Doubtful:
		return kept + " Any later ones are lost, and this machine cannot tell whether it had any."
	case replay.Gone:
		kept = "is gone."
	}
	text := kept + " Lost: " + lostEvents(goal.Lost, goal.EndLost, goal.Version, goal.Unlinked) + "."
	if goal.Unlinked > 0 {
		text += " " + english.Plural(goal.Unlinked, "event is", "events are") + " intact, but can no longer be linked."
	}
	return text
}

func lostEvents(lost []bus.Span, endLost bool, version uint64, unlinked int) string {
	var parts []string
	last := version + uint64(unlinked)
	for _, span := range lost {
		count := span.Last - span.First + 1
		parts = append(parts, english.PluralWord(int(count), "event", "")+" "+span.String())
		last += count
	}
	if last == 0 {
		return "all its events"
	}
	if endLost || len(parts) == 0 {
		parts = append(parts, fmt.Sprintf("all events after %d", last))
	}
	return strings.Join(parts, ", ")
}

func afterLoss(goal replay.Remains) string {
	resume := words.Command(goal.GoalID, "goal resume")
	switch {
	case goal.Fate == replay.Gone && goal.Unlinked > 0:
		return "They keep its id, so give a new goal another."
	case goal.State == events.Cancelled:
		return "It is cancelled, since it no longer knows what it has spent. Make a new goal for what is left to do."
	case goal.State == events.Paused && goal.Done:
		return fmt.Sprintf("It is done. Any more work on it waits for `%s`.", resume)
	case goal.State == events.Paused:
		return fmt.Sprintf("It is paused, in case those were turns that were paid for. `%s` goes on from there.", resume)
	default:
		return ""
	}
}
