package judge

import (
	"slices"
	"strings"

	"loopx/events"
	"loopx/workers/runners"
)

// Result is how a check ended on a tree.
type Result struct {
	Run    events.Run
	Report runners.Report
	// Problem says in words why it did not pass.
	Problem string
	// Violations are the protected paths that the check changed.
	Violations []events.Violation
	// Unprepared is set if the setup failed, so that the check never ran.
	Unprepared bool
	// AddsTests is set if the hidden files that were laid over the copy must show as tests with new names.
	AddsTests bool
}

func (r Result) passed() bool { return r.Run.Status == events.Passed }
func (r Result) failed() bool { return r.Run.Status == events.NotPassed }

// passedBut reports whether it passed, or ran tests and failed only by known ones.
func (r Result) passedBut(known names) bool {
	red := r.red()
	return r.passed() || r.failed() && len(r.ran()) > 0 && len(red) > 0 && len(red.less(known)) == 0
}

// readable reports whether a runner told of each test.
func (r Result) readable() bool { return len(r.Report.Runners) > 0 }

// names is a set of tests.
type names map[string]bool

func (r Result) with(statuses ...runners.Status) names {
	found := names{}
	for _, test := range r.Report.Tests {
		if slices.Contains(statuses, test.Status) {
			found[test.Name] = true
		}
	}
	return found
}

func (r Result) green() names   { return r.with(runners.Passed) }
func (r Result) red() names     { return r.with(runners.Failed) }
func (r Result) skipped() names { return r.with(runners.Skipped) }
func (r Result) all() names     { return r.with(runners.Passed, runners.Failed, runners.Skipped) }

// ran leaves out what failed to build or load, which is no test.
func (r Result) ran() names {
	found := r.with(runners.Passed, runners.Failed)
	for _, test := range r.Report.Tests {
		if test.Broken {
			delete(found, test.Name)
		}
	}
	return found
}

func (n names) where(other names, in bool) names {
	found := names{}
	for name := range n {
		if other[name] == in {
			found[name] = true
		}
	}
	return found
}

func (n names) less(other names) names { return n.where(other, false) }
func (n names) and(other names) names  { return n.where(other, true) }

// list returns as many of the names as an event holds, in order.
func (n names) list() []string {
	var all []string
	for name := range n {
		all = append(all, name)
	}
	slices.Sort(all)
	return Listed(all)
}

// Listed cuts names, and a list of them, down to what an event holds.
func Listed(all []string) (kept []string) {
	const longest = 200 // bytes
	for _, name := range all[:min(len(all), events.MaxListed)] {
		kept = append(kept, strings.ToValidUTF8(name[:min(len(name), longest)], ""))
	}
	return kept
}

// Unskipped returns the tests that one run skipped and a later one ran.
func Unskipped(before, after Result) []string { return before.skipped().and(after.ran()).list() }

// RanTests reports whether any test came to pass or fail.
func RanTests(report runners.Report) bool { return len(Result{Report: report}.ran()) > 0 }
