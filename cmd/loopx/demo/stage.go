package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopx/aggregates"
	"loopx/aggregates/store"
	"loopx/workers"
	"loopx/workers/host"
	"loopx/workers/host/dsh"
	"loopx/workers/host/runtimes"
	"loopx/workers/host/scripted"
	"loopx/workers/proc"
)

//go:embed all:project
var sample embed.FS

const (
	keyVariable = "DEEPSEEK_API_KEY"
	scriptedKey = "only-for-the-scripted-model"
	// setupTimeout bounds each command that sets the stage.
	setupTimeout = time.Minute
)

// Environment returns the variables that the demo's turns run under: the caller's, with dsh's Node
// first on PATH and, unless live is set, a scripted model in place of the provider and its key.
// It refuses a machine on which the story could not happen. stop ends the model.
func Environment(
	ctx context.Context, machine *workers.Machine, live bool, progress func(host.Step),
) (env []string, stop func(), err error) {
	if live && strings.TrimSpace(machine.Getenv(keyVariable)) == "" {
		return nil, nil, fmt.Errorf("--live needs a key: export your DeepSeek API key in %s, "+
			"or leave --live out to use the scripted model", keyVariable)
	}
	if _, err := proc.LookPath("git", "/", machine.Environ); err != nil {
		return nil, nil, errors.New("the demo needs git, which is not on PATH: " +
			"install it with your system's package manager")
	}
	runtime, err := dsh.Install(ctx, machine.CacheDir, machine.Environ, progress)
	if err != nil {
		return nil, nil, err
	}
	env, err = runtimes.WithNode(machine.Environ, runtime.Node)
	if err != nil {
		return nil, nil, err
	}
	if err := checkRegistry(ctx, env); err != nil {
		return nil, nil, err
	}
	if live {
		return env, func() {}, nil
	}

	model, err := scripted.Start(func(call scripted.Call) scripted.Reply {
		if call.Key != scriptedKey {
			return scripted.HTTPError(401, "the scripted model takes only the demo's own key", 0)
		}
		return Script(call)
	})
	if err != nil {
		return nil, nil, err
	}
	env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "DEEPSEEK_") })
	return append(env, keyVariable+"="+scriptedKey, "DEEPSEEK_BASE_URL="+model.URL), func() { model.Close() }, nil
}

// checkRegistry asks npm's registry one question, with the variables that an agent is given.
func checkRegistry(ctx context.Context, env []string) error {
	env = (&workers.Machine{Environ: env}).HostConfig("", aggregates.DefaultSettings().Runner, nil).Env
	// Without a cache of its own, npm would answer from an old one when it is offline.
	cache, err := os.MkdirTemp("", "loopx-demo-npm-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(cache)
	err = run(ctx, cache, env, "npm", "view", roarr, "version", "--cache", cache, "--fetch-retries=0",
		"--fetch-timeout=20000", "--loglevel=error", "--logs-max=0", "--no-update-notifier")
	if err != nil {
		return fmt.Errorf("the demo installs packages, and npm cannot get them from its registry: "+
			"check the network and `npm config get registry`. "+
			"A token must be in your .npmrc itself, since agents get no secret variables.\n%w", err)
	}
	return nil
}

// newProject writes the sample project as a git repository, in a folder named after a goal id that is free.
func newProject(ctx context.Context, s *store.Store, machine *workers.Machine) (goalID, dir string, err error) {
	goalID, dir, err = claimFolder(ctx, s, filepath.Join(machine.Home, "demos"))
	if err != nil {
		return "", "", err
	}
	files, _ := fs.Sub(sample, "project") // the name is valid
	if err := os.CopyFS(dir, files); err != nil {
		return "", "", err
	}
	// None of the user's hooks, signing or GIT_DIR has a say in this commit.
	env := []string{"PATH=" + machine.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"}, {"add", "--all"},
		{"-c", "user.name=loopx demo", "-c", "user.email=demo@loopx.invalid",
			"commit", "--message", "Add a command line that logs plain text"},
	} {
		if err := run(ctx, dir, env, "git", args...); err != nil {
			return "", "", err
		}
	}
	return goalID, dir, nil
}

// claimFolder makes the folder of demo, demo-2 or a later one. Making it settles a race between two demos.
func claimFolder(ctx context.Context, s *store.Store, parent string) (goalID, dir string, err error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", "", err
	}
	for n := 1; ; n++ {
		goalID = "demo"
		if n > 1 {
			goalID += "-" + strconv.Itoa(n)
		}
		head, err := s.Peek(ctx, goalID, 0)
		if err != nil {
			return "", "", err
		}
		if head.Exists() {
			continue
		}
		dir = filepath.Join(parent, goalID)
		if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
			return goalID, dir, err
		}
	}
}

func run(ctx context.Context, dir string, env []string, program string, args ...string) error {
	path, err := proc.LookPath(program, dir, env)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, path, args...)
	command.Dir = dir
	command.Env = env
	command.WaitDelay = time.Second
	if output, err := command.CombinedOutput(); err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("%s failed (%w): %s", program, err, strings.Join(lines[:min(len(lines), 4)], "\n"))
	}
	return nil
}
