package loopxtest

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/bus/bustest"
	"loopx/events"
	"loopx/workers/host/hosttest"
)

// patience is how long a test waits for a signal before it fails. Nothing waits it out when all is well.
const patience = 2 * time.Minute

// World is one user's machine: a home with its own bus, a project, and an environment built from nothing.
type World struct {
	T testing.TB
	// Dir holds Home and Project, and is the place for files that are no part of the project.
	Dir, Home, Project string
	Env                []string

	store *store.Store
}

// New returns a world whose project is a git repository with one commit.
func New(t testing.TB) *World {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &World{
		T:       t,
		Dir:     dir,
		Home:    filepath.Join(dir, "loopx-home"),
		Project: filepath.Join(dir, "project"),
		Env:     Environment(dir),
	}
	w.Write("README", "A project.\n")
	w.Git("init", "--quiet", "--initial-branch", "main")
	w.Commit("Start")
	t.Cleanup(func() { StopBus(w.Home) })
	return w
}

// Environment returns the variables of a user whose files are under dir.
func Environment(dir string) []string {
	return []string{
		"PATH=" + filepath.Dir(Binary()) + ":" + os.Getenv("PATH"),
		"HOME=" + filepath.Join(dir, "home"),
		"USER=tester",
		"LOOPX_HOME=" + filepath.Join(dir, "loopx-home"),
		"WORLD=" + dir,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=tester", "GIT_AUTHOR_EMAIL=tester@example.com",
		"GIT_COMMITTER_NAME=tester", "GIT_COMMITTER_EMAIL=tester@example.com",
	}
}

// StopBus ends the background server of a home, if one runs.
func StopBus(home string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, _ = bus.Stop(ctx, home) // a test may have left the home unusable on purpose
}

// UseModel points a real host at a scripted model.
func (w *World) UseModel(kind events.HostKind, modelURL string) {
	for _, variable := range hosttest.Env(w.T, kind, modelURL) {
		if path, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			variable = "PATH=" + filepath.Dir(Binary()) + ":" + path
		}
		w.Env = append(w.Env, variable)
	}
}

// With returns the same world with more variables, which replace those of the same name.
func (w *World) With(env ...string) *World {
	changed := *w
	changed.Env = slices.Concat(w.Env, env)
	return &changed
}

// Host writes a generic host outside the project, and returns the flags that select it.
// The script ends with `result KIND`, and finds the world's folder in $WORLD.
func (w *World) Host(script string) []string {
	w.T.Helper()
	path := filepath.Join(w.Dir, "host-"+events.DigestOf([]byte(script)).Short()+".sh")
	w.Write(path, script)
	argv, _ := json.Marshal([]string{"sh", path})
	return []string{"--host", "generic-cli", "--host-adapter-command-json", string(argv)}
}

// Goal makes a goal with one todo, `true` as its validator unless flags name one, and no back-off.
func (w *World) Goal(id string, flags ...string) {
	w.T.Helper()
	create := []string{
		"goal", "create", "--goal-id", id, "--objective", "The objective", "--validate", "true", "--retry-delay", "0",
	}
	w.Must(append(create, flags...)...)
	w.Must("todo", "add", "--goal-id", id, "--text", "The todo")
}

// Path returns the path of a file of the project. An absolute path stays as it is.
func (w *World) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.Project, name)
}

// Write writes a file, with its folders.
func (w *World) Write(name, content string) {
	w.T.Helper()
	path := w.Path(name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		w.T.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		w.T.Fatal(err)
	}
}

// Read returns a file's content, or "" if there is no such file.
func (w *World) Read(name string) string {
	content, _ := os.ReadFile(w.Path(name))
	return string(content)
}

// Git runs git in the project, and returns what it printed.
func (w *World) Git(args ...string) string {
	w.T.Helper()
	git := exec.Command("git", args...)
	git.Dir = w.Project
	git.Env = w.Env
	output, err := git.CombinedOutput()
	if err != nil {
		w.T.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit commits all that is in the project.
func (w *World) Commit(message string) {
	w.T.Helper()
	w.Git("add", "--all")
	w.Git("commit", "--quiet", "--message", message)
}

// Store returns a connection of the test's own to the world's embedded bus.
func (w *World) Store() *store.Store {
	w.T.Helper()
	if w.store == nil {
		w.Must("goal", "list") // starts the server from the real program
		w.store = store.New(bustest.Join(w.T, bus.Options{Home: w.Home}), w.T.TempDir())
	}
	return w.store
}

// Head returns a goal's state.
func (w *World) Head(goalID string) *store.Head {
	w.T.Helper()
	head, err := w.Store().Load(w.T.Context(), goalID)
	if err != nil {
		w.T.Fatal(err)
	}
	return head
}

// Events returns a goal's log. It fails the test if the log holds anything that was not applied.
func (w *World) Events(goalID string) (log []events.Event) {
	w.T.Helper()
	head := w.Head(goalID)
	if len(head.Faults) > 0 {
		w.T.Fatalf("the log of %s has faults: %q", goalID, head.Faults)
	}
	for e, err := range w.Store().Events(w.T.Context(), head, store.Mark{}) {
		if err != nil {
			w.T.Fatal(err)
		}
		log = append(log, e)
	}
	return log
}

// Payloads returns the events of one type in a goal's log.
func Payloads[D events.Data](w *World, goalID string) (found []D) {
	w.T.Helper()
	for _, e := range w.Events(goalID) {
		if data, is := e.Data.(D); is {
			found = append(found, data)
		}
	}
	return found
}

// Await returns once a goal's log holds count events of a type.
func (w *World) Await(goalID string, kind events.Type, count int) {
	w.T.Helper()
	ctx, cancel := context.WithTimeout(w.T.Context(), patience)
	defer cancel()
	for _, err := range w.Store().Bus.Follow(ctx, bus.Filter{GoalID: goalID, Types: []events.Type{kind}}, 0) {
		if err != nil {
			w.T.Fatal(err)
		}
		count--
		if count == 0 {
			return
		}
	}
	w.T.Fatalf("goal %s still lacks %d %s events", goalID, count, kind)
}
