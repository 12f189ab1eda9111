package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
	"loopx/projections/words"
)

// world is one user's machine: a home with a running bus, and an environment built from nothing.
type world struct {
	*bench
	root, home string
	env        []string
	// server is nil if the bus runs in this process.
	server *server
	store  *store.Store
}

// newWorld returns a world whose bus is `loopx serve`.
func (b *bench) newWorld() *world {
	w := b.emptyWorld()
	w.server = b.serve(w.loopx(w.root, "serve"))
	b.awaitText(w.server, "the bus", "is at")
	w.join()
	return w
}

// newEngineWorld is newWorld, unless the bus is to run in this process.
func (b *bench) newEngineWorld() *world {
	if !b.inProcessBus {
		return b.newWorld()
	}
	w := b.emptyWorld()
	ready := make(chan error, 2)
	var serving sync.WaitGroup
	serving.Go(func() {
		ready <- bus.Serve(b.ctx, bus.ServeOptions{Home: w.home, Ready: func(string) { ready <- nil }})
	})
	b.cleanup(serving.Wait)
	b.check(<-ready)
	w.join()
	return w
}

func (b *bench) emptyWorld() *world {
	root, err := filepath.EvalSymlinks(b.folder("world"))
	b.check(err)
	w := &world{bench: b, root: root, home: filepath.Join(root, "loopx")}
	w.env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + root,
		"USER=bench",
		"LOOPX_HOME=" + w.home,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=bench",
		"GIT_AUTHOR_EMAIL=bench@example.com",
		"GIT_COMMITTER_NAME=bench",
		"GIT_COMMITTER_EMAIL=bench@example.com",
	}
	return w
}

// join connects to the bus, and makes sure that it is as durable as it should be.
func (w *world) join() {
	w.store = w.newStore()
	health, err := w.store.Bus.Inspect(w.ctx)
	w.check(err)
	if len(health.Problems) > 0 {
		w.fatalf("the bus is not durable: %q", health.Problems)
	}
}

// newStore returns a store on a connection of its own. Its caches are apart from the program's.
func (w *world) newStore() *store.Store {
	connection, err := bus.Connect(w.ctx, bus.Options{Home: w.home, Guest: true})
	w.check(err)
	w.cleanup(connection.Close)
	return store.New(connection, w.folder("cache"))
}

// shareRuntimes lends the world the user's installed runtimes, and their compile cache.
func (w *world) shareRuntimes() {
	shared, link := w.userCache("loopx"), filepath.Join(w.root, ".cache", "loopx")
	if runtime.GOOS == "darwin" {
		link = filepath.Join(w.root, "Library", "Caches", "loopx")
	}
	w.check(os.MkdirAll(shared, 0o700))
	w.check(os.MkdirAll(filepath.Dir(link), 0o700))
	w.check(os.Symlink(shared, link))
}

func (w *world) commandIn(dir, program string, args ...string) *exec.Cmd {
	cmd := w.command(program, args...)
	cmd.Dir, cmd.Env = dir, w.env
	return cmd
}

func (w *world) loopx(dir string, args ...string) *exec.Cmd {
	return w.commandIn(dir, w.program, args...)
}

// project makes a git repository with so many files of 1 KB, fifty to a folder.
func (w *world) project(files int) string {
	dir, err := os.MkdirTemp(w.root, "project-")
	w.check(err)
	for i := range files {
		w.write(filepath.Join(dir, "src", fmt.Sprint("part", i/50), fmt.Sprintf("file%d.txt", i)),
			strings.Repeat(fmt.Sprintf("A line of file %09d\n", i), 40))
	}
	// The objects are packed, as in a clone, and no maintenance is left running in the background.
	for _, line := range []string{
		"init -q -b main", "config gc.auto 0", "config maintenance.auto false",
		"add -A", "commit -q -m Start", "repack -q -a -d",
	} {
		w.output(w.commandIn(dir, "git", strings.Fields(line)...))
	}
	return dir
}

func (w *world) lastSequence() uint64 {
	last, err := w.store.Bus.LastSequence(w.ctx)
	w.check(err)
	return last
}

var debits = []events.Type{events.TypeOf(&events.QuotaDebited{})}

// verifyDebits fails unless the log shows exactly so many debits for each goal after a sequence.
func (w *world) verifyDebits(after uint64, goalIDs []string, each int) {
	found := map[string]int{}
	for message, err := range w.store.Bus.Scan(w.ctx, bus.Filter{Types: debits}, after) {
		w.check(err)
		found[message.GoalID]++
	}
	for _, id := range goalIDs {
		if found[id] != each {
			w.fatalf("the log shows %d debits of goal %s, not %d: %s", found[id], id, each, w.standing(id))
		}
	}
}

// standing says why a goal is where it is.
func (w *world) standing(goalID string) string {
	head, err := w.store.Load(w.ctx, goalID)
	w.check(err)
	next := aggregates.Assess(head.Goal, w.store.Time())
	return fmt.Sprintf("%s, %s", next.State, words.Reason(next))
}
