package ui_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"loopx/aggregates/goaltest"
	"loopx/cmd/loopx/loopxtest"
)

// BenchmarkPage times what a person waits for, in the browser, with 1,000 goals and one of 100,000 events.
func BenchmarkPage(b *testing.B) {
	w := loopxtest.New(b)
	for n := range 999 {
		goaltest.Long(b, fmt.Sprint("goal-", n), 10).Save(w.Store().Bus)
	}
	goaltest.Long(b, "long", 100_000).Save(w.Store().Bus)
	p := open(w)
	p.sees(".totals", "1,000 goals")
	random := rand.New(rand.NewPCG(1, 2))
	enter := func(selector string, value any) {
		eval[bool](
			p,
			`((e) => { e.value = %s; return e.dispatchEvent(new Event('input')); })(document.querySelector(%s))`,
			fmt.Sprint(value),
			selector,
		)
	}
	slide := func(at int) {
		enter("[type=range]", at)
		p.sees(".past .caption[aria-busy=false]", "")
	}

	b.Run("filter", func(b *testing.B) {
		for b.Loop() {
			id := fmt.Sprint("goal-", 100+random.IntN(899))
			enter("#filter", id)
			p.sees("li:only-child .goal-row", id)
		}
	})
	p.visit("#/goals/long")
	p.sees(".graph", "Objective")
	slide(99_999)
	b.Run("slide", func(b *testing.B) {
		for b.Loop() {
			slide(1 + random.IntN(99_000))
		}
	})
	b.Run("board-and-back", func(b *testing.B) {
		for b.Loop() {
			p.visit("#/")
			p.sees(".goal-row", "")
			p.visit("#/goals/long")
			p.sees(".graph", "Objective")
		}
	})
}
