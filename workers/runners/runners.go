// Package runners reads each test's result from a person's own unchanged command.
package runners

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Status is how a test ended.
type Status string

// The ways in which a test ends.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Test is one test's result. What fails to build, load or be collected is one Failed test, named for its package or
// file.
type Test struct {
	Name   string // unique, and stable across runs and across copies at different paths
	Status Status
	Output string // a failure's own output or a skip's reason: bounded, and without colour codes
	// Broken marks a failure that is no test's own, and so goes away once it is mended.
	Broken bool `json:",omitempty"`
}

// Report is what one run of a command says about its tests.
type Report struct {
	Runners []string // those that ran, also if they found no test; empty for a command that we cannot read
	Tests   []Test   // in the order of their names
}

// A runner reads the results of one kind of test program, for one run of a command.
type runner interface {
	// attach may set variables and write scratch files. It runs before every command, so it must be cheap.
	attach(p *Probe) error
	// report is called once the command has ended. It is empty if the program did not run. The probe bounds and cleans
	// each Output, and numbers names that repeat.
	report(p *Probe) (Report, error)
}

// A watcher is a runner that also sees the command's output.
type watcher interface {
	// line is given each line with its newline, or each piece of a very long one, and returns what to print for it.
	line(text string) string
}

// all makes each runner. A runner's file registers it in init.
var all []func() runner

func register(create func() runner) { all = append(all, create) }

// maxOutput bounds what is kept of one test's output, and maxOutputs of all in a run, whose report must fit in a blob.
const (
	maxOutput  = 8 << 10
	maxOutputs = 32 << 20
)

// excerpt gathers text, and keeps only its start and its end once it is long.
type excerpt struct {
	text []byte
}

func (e *excerpt) add(text string) {
	e.text = append(e.text, text...)
	if len(e.text) > 4*maxOutput {
		e.text = slices.Concat(e.text[:maxOutput], e.text[len(e.text)-maxOutput:])
	}
}

func (e *excerpt) String() string { return string(e.text) }

// clean makes a test's output fit to store and to show.
func clean(output string) string {
	return strings.ToValidUTF8(shorten(strings.TrimSpace(ansi.Strip(output)), maxOutput), "")
}

// shorten keeps the start and the end of a text that is over size bytes.
func shorten(text string, size int) string {
	const gap = "\n…\n"
	if len(text) <= size {
		return text
	}
	half := max(size-len(gap), 0) / 2
	return text[:half] + gap + text[len(text)-half:]
}

// tidy cleans and sorts tests, and numbers those that share a name in the order in which they came.
func tidy(tests []Test) []Test {
	printing := 0
	for _, test := range tests {
		if test.Status != Passed && test.Output != "" {
			printing++
		}
	}
	share := maxOutputs / max(printing, 1)
	taken := map[string]int{}
	for i := range tests {
		test := &tests[i]
		base := clean(test.Name)
		test.Name = base
		for taken[test.Name] > 0 {
			taken[base]++
			test.Name = fmt.Sprintf("%s (%d)", base, taken[base])
		}
		taken[test.Name] = 1
		if test.Status == Passed {
			test.Output = ""
		}
		test.Output = clean(shorten(test.Output, share))
	}
	slices.SortFunc(tests, func(a, b Test) int { return strings.Compare(a.Name, b.Name) })
	return tests
}
