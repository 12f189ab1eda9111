package ui_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"loopx/aggregates/goaltest"
	"loopx/cmd/loopx/loopxtest"
)

// TestScreenshots takes the pictures in the docs, and others to judge a change by.
func TestScreenshots(t *testing.T) {
	dir := os.Getenv("LOOPX_SCREENSHOTS")
	if dir == "" {
		t.Skip("set LOOPX_SCREENSHOTS to a folder to take screenshots")
	}
	w := loopxtest.New(t)
	p := open(w)
	shoot := func(name string, width, height int64) {
		p.resize(width, height, chromedp.EmulateScale(1.5))
		eval[bool](p, "new Promise((resolve) => { scrollTo(0, 0); requestAnimationFrame(() => requestAnimationFrame(() => resolve(true))); })")
		w.Write(filepath.Join(dir, name+".png"), string(run(p, chromedp.CaptureScreenshot())))
	}
	p.prefer("light")
	p.sees("main", "No goals yet")
	shoot("empty", 1360, 500)

	create(w, "flaky-tests", "Find and fix the flaky checkout tests")
	addTodos(w, "flaky-tests", "Reproduce the failure", "Fix the race", "Remove the retries")
	w.Must("run", "--goal-id", "flaky-tests")
	create(w, "api-docs", "Document every endpoint of the public API")
	addTodos(w, "api-docs", "Orders", "Payments", "Refunds", "Webhooks")
	runTurns(w, "api-docs", 1)
	w.Must("goal", "pause", "--goal-id", "api-docs")
	translate(w)
	defer search(w).Stop(syscall.SIGINT)
	signIn(w.With("PACE=" + os.Getenv("LOOPX_SCREENSHOTS_PACE")))
	p.sees("#needs", "How long should a session last?")
	shoot("board", 1360, 1000)

	p.visit("#/goals/sign-in")
	p.sees(".graph", "Superseded by plan-2")
	shoot("goal", 1360, 1140)
	shoot("goal-whole", 1360, 2000)
	shoot("goal-phone", 390, 2200)
	p.prefer("dark")
	p.resize(1360, 900)
	p.visit("#/goals/sign-in?turn=sign-in-turn-4")
	p.sees(".drawer", "tooManyRequests")
	shoot("turn-dark", 1360, 800)
	p.visit("#/goals/sign-in?at=38")
	p.sees(".notice", "the past")
	shoot("past-dark", 1360, 900)
	upgrade(w)
	p.visit("#/")
	p.sees("#needs", "test.sh")
	shoot("board-phone-dark", 390, 1800)

	p.prefer("light")
	goaltest.Long(t, "long", 20_000).Save(w.Store().Bus)
	p.visit("#/goals/long")
	p.sees(".graph", "todo-20")
	shoot("long", 1360, 1000)
}
