// Command bench measures loopx against its targets, and beside DBOS and Temporal. It starts all
// that it needs in a scratch folder, and prints Markdown tables.
//
//	cd cmd/bench
//	go run .                 # everything
//	go run . -quick          # smaller sizes and fewer repeats
//	go run . -only fleet -goals 128 -inprocess-bus -cpuprofile cpu.prof
//
// It is a module of its own, so that the peers stay out of the product's dependencies.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"loopx/bus"
	"loopx/workers/proc"
)

// section is a part of the report. It runs if -only has its name, or one of its parts.
type section struct {
	name    string
	parts   []string
	measure func(*bench)
}

var sections = []section{
	{"engines", []string{"fleet", "apart", "session", "scale", "dbos", "queues", "temporal"}, measureEngines},
	{"processes", []string{"commands", "dsh"}, measureProcesses},
	{"copies", []string{"large", "huge"}, measureCopies},
	{"replay", nil, measureReplay},
	{"idle", nil, measureIdle},
	{"soak", nil, measureSoak},
	{"wide", nil, measureWide},
}

// sizes says how much is measured.
type sizes struct {
	// rounds is how often an engine is measured, and runs how often a command that has a target.
	rounds, runs int
	// round is how long one round on an engine should take, and idle how long idleness is watched.
	round, idle time.Duration

	longEvents, crowdGoals, largeFiles, soakTurns int
	usual                                         size
}

var (
	full = sizes{
		rounds: 5, runs: 21, round: 1500 * time.Millisecond, idle: 20 * time.Second,
		longEvents: 100_000, crowdGoals: 10_000, largeFiles: 10_000, soakTurns: 100_000,
		usual: size{goals: 10, todos: 20, turns: 50, files: 1000},
	}
	quick = sizes{
		rounds: 3, runs: 5, round: 400 * time.Millisecond, idle: 3 * time.Second,
		longEvents: 10_000, crowdGoals: 1000, largeFiles: 2000, soakTurns: 5120,
		usual: size{goals: 3, todos: 5, turns: 5, files: 100},
	}
)

type options struct {
	sizes
	only         []string
	loads        []int
	inProcessBus bool
	cpuProfile   string
	parent       string
}

func main() {
	proc.RunHelper()
	bus.RunHelper()
	log.SetFlags(log.Ltime)
	// A reader that has gone, such as head, must not keep the servers from being stopped.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	var err error
	if role := os.Getenv(roleVariable); role != "" {
		err = serveOneRole(ctx, bus.Role(role), os.Getenv("LOOPX_HOME"))
	} else {
		err = run(ctx, parseFlags())
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() options {
	o := options{sizes: full, loads: []int{1, 32, 128}}
	var names []string
	for _, s := range sections {
		names = append(append(names, s.name), s.parts...)
	}
	flag.Func("only", "measure only these `names`: "+strings.Join(names, ","), func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if o.only = append(o.only, name); !slices.Contains(names, name) {
				return fmt.Errorf("there is no %q", name)
			}
		}
		return nil
	})
	flag.Func("goals", "the `numbers` of goals that the engines run at once (default 1,32,128)", func(list string) error {
		o.loads = nil
		for word := range strings.SplitSeq(list, ",") {
			goals, err := strconv.Atoi(word)
			if o.loads = append(o.loads, goals); err != nil || goals < 1 {
				return fmt.Errorf("%q is not a number above 0", word)
			}
		}
		return nil
	})
	isQuick := flag.Bool("quick", false, "use smaller sizes and fewer repeats")
	flag.BoolVar(
		&o.inProcessBus,
		"inprocess-bus",
		false,
		"run the engines' bus in this process, so that a profile shows both sides",
	)
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of this process to `file`")
	flag.StringVar(
		&o.parent,
		"dir",
		"/var/tmp",
		"make the scratch folder in this `directory`, which must be on a real disk",
	)
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if *isQuick {
		o.sizes = quick
	}
	return o
}

// chosen reports whether -only asks for any of the names.
func (o options) chosen(names ...string) bool {
	return len(o.only) == 0 || slices.ContainsFunc(names, func(name string) bool { return slices.Contains(o.only, name) })
}

// run measures every chosen section. One that fails does not stop the others.
func run(ctx context.Context, o options) error {
	started := time.Now()
	var failures []error
	err := (&bench{options: o, ctx: ctx, dir: o.parent}).scope("loopx-bench", func(b *bench) {
		b.describeMachine()
		b.build()
		if o.cpuProfile != "" {
			file, err := os.Create(o.cpuProfile)
			b.check(err)
			defer file.Close()
			b.check(pprof.StartCPUProfile(file))
			defer pprof.StopCPUProfile()
		}
		for _, s := range sections {
			if ctx.Err() != nil || !o.chosen(s.name) && !o.chosen(s.parts...) {
				continue
			}
			log.Print(s.name)
			if err := b.scope(s.name, s.measure); err != nil && ctx.Err() == nil {
				fmt.Printf("**%s failed.**\n\n", s.name)
				failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
			}
		}
	})
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	log.Print("took ", time.Since(started).Round(time.Second))
	return errors.Join(append(failures, err)...)
}
