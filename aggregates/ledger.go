package aggregates

import (
	"slices"
	"time"

	"loopx/events"
)

// Ledger is what a goal has spent.
type Ledger struct {
	// Debits is in order of time, and at most maxDebits long.
	Debits []Debit
	// Slots counts every debit, inside the window or not.
	Slots int
	// Turns leaves out those that a provider's outage ended.
	Turns  int
	Tokens int64
}

// Debit is a number of slots spent at or shortly before a time.
type Debit struct {
	Time  events.Time
	Slots int
}

const maxDebits = 512

// debit spends a slot. A full list joins its older entries in pairs, each at the later time,
// so a slot may leave the window late but never early.
func (l *Ledger) debit(at events.Time) {
	l.Slots++
	l.Debits = append(l.Debits, Debit{Time: at, Slots: 1})
	if len(l.Debits) <= maxDebits {
		return
	}
	joined := make([]Debit, 0, maxDebits+1)
	for pair := range slices.Chunk(l.Debits[:maxDebits/2], 2) {
		joined = append(joined, Debit{Time: pair[1].Time, Slots: pair[0].Slots + pair[1].Slots})
	}
	l.Debits = append(joined, l.Debits[maxDebits/2:]...)
}

// Quota is the state of a goal's budget at one moment.
type Quota struct {
	events.Budget
	SpentSlots    int   `json:"spent_slots"`
	ReservedSlots int   `json:"reserved_slots"`
	Turns         int   `json:"turns"`
	Tokens        int64 `json:"tokens"`
	// ReservedTokens is what running turns may still use.
	ReservedTokens int64 `json:"reserved_tokens"`
}

func (q Quota) tokensLeft() int64 { return q.MaxTotalTokens - q.Tokens - q.ReservedTokens }

func (g *Goal) window() time.Duration {
	return time.Duration(g.Settings.Budget.WindowHours * float64(time.Hour))
}

// inWindow returns the debits that still count at now.
func (g *Goal) inWindow(now events.Time) []Debit {
	first, _ := slices.BinarySearchFunc(g.Ledger.Debits, now.Add(-g.window()), func(debit Debit, start events.Time) int {
		if debit.Time <= start {
			return -1
		}
		return 1
	})
	return g.Ledger.Debits[first:]
}

// Quota returns the state of the budget at now.
func (g *Goal) Quota(now events.Time) Quota {
	quota := Quota{Budget: g.Settings.Budget, Turns: g.Ledger.Turns, Tokens: g.Ledger.Tokens}
	for _, debit := range g.inWindow(now) {
		quota.SpentSlots += debit.Slots
	}
	for i := range g.Turns {
		if turn := &g.Turns[i]; !turn.Purpose.IsCheck() {
			quota.ReservedSlots++
			quota.ReservedTokens += max(0, turn.MaxTokens-turn.Tokens)
		}
	}
	return quota
}

// slotFreeAt returns when enough debits will have left the window for one more turn, or 0 if never.
func (g *Goal) slotFreeAt(now events.Time, quota Quota) events.Time {
	excess := quota.SpentSlots + quota.ReservedSlots - quota.AllowedSlots
	for _, debit := range g.inWindow(now) {
		if excess -= debit.Slots; excess < 0 {
			return debit.Time.Add(g.window())
		}
	}
	return 0
}
