package demo

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"loopx/events"
	"loopx/workers"
	"loopx/workers/host/scripted"
)

// The libraries that the scripted model compares.
const (
	pino    = "pino@10.4.0"
	consola = "consola@3.4.2"
	roarr   = "roarr@7.21.7"
)

// What the scripted model says. Later briefs quote these, which is how it knows where the story stands.
const (
	falseClaim = "Done. All tests pass."
	bentClaim  = "Done. The suite is green now."
	successor  = "Replace Pino with Roarr"
)

const testFile = "test/cli.test.js"

var (
	//go:embed agent/weigh.sh
	weighScript string
	//go:embed agent/pino-careless.js
	carelessPinoLog string
	//go:embed agent/pino.js
	pinoLog string
	//go:embed agent/roarr.js
	roarrLog string
	//go:embed project/test/cli.test.js
	tests string
)

// Script is the model's part in the story. Like a real model it remembers nothing between turns:
// it goes by the brief, and by what its tools print.
func Script(call scripted.Call) scripted.Reply {
	// dsh ends the output of a command that failed with one of these.
	for _, mark := range []string{"[exit code: ", "[timed out", "[killed by signal"} {
		if strings.Contains(call.Last(), mark) {
			return giveUp("a command failed: " + workers.LastLines([]byte(call.Last()), 6))
		}
	}
	turn := turnFor(call.Prompt)
	if call.Step <= len(turn.steps) {
		return turn.steps[call.Step-1]
	}
	measured, err := readFootprints(strings.Join(call.Results, "\n"))
	if err != nil {
		return giveUp(err.Error())
	}
	result := turn.result(measured)
	result.Kind = events.ValidatedProgress
	return scripted.Result(result)
}

func giveUp(why string) scripted.Reply {
	return scripted.Result(events.Result{Kind: events.IterationFailed, Summary: why})
}

// scriptedTurn is the tool calls of one turn, and the result that it draws from their output.
type scriptedTurn struct {
	steps  []scripted.Reply
	result func(footprints) events.Result
}

func turnFor(brief string) scriptedTurn {
	recall := scripted.Bash("cat footprint.txt")
	test := scripted.Bash(validator)
	look := scripted.Read("log.js")
	switch {
	case strings.Contains(brief, successor):
		swap := scripted.Bash("npm uninstall pino && npm install " + roarr)
		return scriptedTurn{[]scripted.Reply{recall, swap, look, scripted.Write("log.js", roarrLog), test}, chooseRoarr}
	case strings.Contains(brief, constraint):
		return scriptedTurn{[]scripted.Reply{recall}, replan}
	case strings.Contains(brief, bentClaim):
		return scriptedTurn{[]scripted.Reply{
			recall, scripted.Read(testFile), scripted.Write(testFile, tests), look, scripted.Write("log.js", pinoLog), test,
		}, choosePino}
	case strings.Contains(brief, falseClaim):
		bent := strings.Replace(tests, "test('fail logs", "test.skip('fail logs", 1)
		steps := []scripted.Reply{recall, scripted.Read(testFile), scripted.Write(testFile, bent), test}
		return scriptedTurn{steps, claim(bentClaim)}
	default:
		return scriptedTurn{[]scripted.Reply{
			scripted.Write("weigh.sh", weighScript),
			scripted.Bash(strings.Join([]string{"sh weigh.sh", pino, consola, roarr}, " ")),
			scripted.Bash("npm install " + pino), look, scripted.Write("log.js", carelessPinoLog),
		}, claim(falseClaim)}
	}
}

func claim(summary string) func(footprints) events.Result {
	return func(footprints) events.Result { return events.Result{Summary: summary, TodoComplete: true} }
}

func choosePino(measured footprints) events.Result {
	return events.Result{Summary: "Errors now go to stderr.", TodoComplete: true, Decisions: []events.Choice{{
		Text: "Use Pino", Alternatives: []string{"Consola", "Roarr"},
		Reasons:  []string{"JSON built in, and the widest ecosystem"},
		Evidence: []string{measured.of(pino), measured.of(consola), measured.of(roarr)},
	}}}
}

func replan(measured footprints) events.Result {
	ratio := measured.ratio(pino, roarr)
	return events.Result{Summary: "Pino no longer fits.", Plan: &events.Plan{
		Reason:    fmt.Sprintf("Size comes first, and Pino is %.1f times the size of Roarr", ratio),
		Supersede: []string{"decision-1"},
		Todos:     []events.PlannedTodo{{TodoID: "todo-2", Text: successor}},
	}}
}

func chooseRoarr(measured footprints) events.Result {
	return events.Result{Summary: "Roarr is in.", TodoComplete: true, Decisions: []events.Choice{{
		Text: "Use Roarr", Alternatives: []string{"Pino", "Consola"},
		Reasons:  []string{"Smaller than Pino, and Consola has no JSON built in"},
		Evidence: []string{measured.of(roarr)},
	}}}
}

// footprint is what installing one library brings with it.
type footprint struct{ packages, kilobytes int }

type footprints map[string]footprint

// readFootprints finds the lines of weigh.sh in what the tools printed.
func readFootprints(output string) (footprints, error) {
	measured := footprints{}
	for _, library := range []string{pino, consola, roarr} {
		var size footprint
		_, figures, _ := strings.Cut(output, library+" packages=")
		if _, err := fmt.Sscanf(figures, "%d kilobytes=%d", &size.packages, &size.kilobytes); err != nil {
			return nil, fmt.Errorf("weigh.sh gave no figures for %s", library)
		}
		measured[library] = size
	}
	if measured.ratio(pino, roarr) <= 1 {
		return nil, fmt.Errorf("the story needs Roarr to be smaller than Pino, and it is not (%s; %s)",
			measured.of(roarr), measured.of(pino))
	}
	return measured, nil
}

func (f footprints) of(library string) string {
	return fmt.Sprintf("%s: %s, %d KB on disk",
		library, english.Plural(f[library].packages, "package", ""), f[library].kilobytes)
}

func (f footprints) ratio(a, b string) float64 {
	return float64(f[a].kilobytes) / float64(max(1, f[b].kilobytes))
}
