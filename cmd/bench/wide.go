package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// timedRow is a row with what it took at the usual size, and at ten times that.
type timedRow struct {
	row
	usual, tenfold time.Duration
	err            error
}

// measureWide times every command, endpoint and tool. A row that fails does not stop the others.
func measureWide(b *bench) {
	model := b.startModel()
	usual, tenfold := b.newSite(b.usual, model), b.newSite(b.usual.times(10), model)
	flushDisks()
	var rows []timedRow
	for _, r := range wideRows {
		timed := timedRow{row: r}
		timed.err = catch(func() {
			if r.once {
				timed.usual = usual.trial(r)()
				return
			}
			took := medians(fewRuns, usual.trial(r), tenfold.trial(r))
			timed.usual, timed.tenfold = took[0], took[1]
		})
		b.check(b.ctx.Err())
		rows = append(rows, timed)
	}
	slices.SortStableFunc(rows, func(a, b timedRow) int {
		return cmp.Or(cmp.Compare(b.tenfold, a.tenfold), cmp.Compare(b.usual, a.usual))
	})

	t := table{{"Action", "Usual size", "Ten times", "Ratio"}}
	var failures []error
	for _, r := range rows {
		t.add(r.cells()...)
		failures = append(failures, r.err)
	}
	t.print("Every command, endpoint and tool", fmt.Sprintf("Medians of %d runs after one to warm up, the slowest first. "+
		"The usual size is %s, and ten times that is %s. "+
		"The todos, turns and files are those of the goal that is acted on, and its turns really ran. "+
		"Commands are timed from start to exit, and requests on a running `loopx ui` or `loopx mcp`.",
		fewRuns, b.usual, b.usual.times(10)))
	if missing := usual.untimed(); len(missing) > 0 {
		fmt.Printf("Not timed: `%s`.\n\n", strings.Join(missing, "`, `"))
	}
	b.check(errors.Join(failures...))
}

func (r timedRow) cells() []string {
	line, elsewhere := strings.CutPrefix(strings.ReplaceAll(r.do, inSpare, ""), anotherHome)
	name := "`" + line + "`"
	if elsewhere {
		name += " in a new home"
	}
	if r.until != "" {
		name += " until it is ready"
	}
	switch {
	case r.err != nil:
		return []string{name, "**failed**", absent, absent}
	case r.once:
		return []string{name + ", run once", millis(r.usual), absent, absent}
	default:
		return []string{name, millis(r.usual), millis(r.tenfold), times(ratio(r.tenfold, r.usual))}
	}
}

// trial returns a function that runs a row once, and returns how long its timed action took.
func (s *site) trial(r row) func() time.Duration {
	all := func(actions string) {
		for action := range strings.SplitSeq(actions, " && ") {
			if action != "" {
				s.act(action, "")
			}
		}
	}
	return func() time.Duration {
		s.serial++
		all(r.before)
		took := s.act(r.do, r.until)
		all(r.after)
		return took
	}
}

// untimed returns the commands and tools that the program has and the table lacks.
func (s *site) untimed() []string {
	names := s.commandsUnder()
	for tool, err := range s.tools.Tools(s.ctx, nil) {
		s.check(err)
		names = append(names, "TOOL "+tool.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(
			wideRows,
			func(r row) bool { return strings.HasPrefix(strings.TrimPrefix(r.do, anotherHome)+" ", name+" ") },
		)
	})
}

// commandsUnder returns the commands below a path, as the shell's completion of `loopx help` has them.
func (s *site) commandsUnder(path ...string) (names []string) {
	listing := s.output(s.loopx(s.dir, slices.Concat([]string{"__complete", "help"}, path, []string{""})...))
	for line := range strings.Lines(listing) {
		if name, _, described := strings.Cut(line, "\t"); described && name != "help" && name != "completion" {
			names = append(names, s.commandsUnder(append(slices.Clip(path), name)...)...)
		}
	}
	if len(names) == 0 {
		return []string{strings.Join(path, " ")}
	}
	return names
}
