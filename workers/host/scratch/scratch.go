// Package scratch makes the folders that a sandboxed host needs beside its workspace.
package scratch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"loopx/events"
	"loopx/workers/host"
)

// abandonedAfter is the age at which a folder can only be one that a killed loopx left behind.
const abandonedAfter = 7 * 24 * time.Hour

// Space is the folders of one attempt.
type Space struct {
	// Private is for the host's configuration. The agent cannot write there.
	Private string
	// Temp is the attempt's TMPDIR, and Cache holds the build caches that outlive it. Both are
	// under /tmp, since dsh lets the agent write nowhere else outside the workspace.
	Temp, Cache string

	// shared confines what is done under /tmp, where an agent may have planted links.
	shared *os.Root
	// name is that of both Private and Temp.
	name string
}

func create(config host.Config) (*Space, error) {
	shared, err := openShared()
	if err != nil {
		return nil, err
	}
	name := strings.ToLower(rand.Text()[:10])
	parent, _ := PrivateParent(config)
	space := &Space{
		Private: filepath.Join(parent, name),
		Temp:    filepath.Join(shared.Name(), "tmp", name),
		Cache:   filepath.Join(shared.Name(), "cache"),
		shared:  shared,
		name:    name,
	}
	if err := space.makeFolders(); err != nil {
		space.remove()
		return nil, err
	}
	// Cargo keeps its settings with its cache. The link is there already after the first turn.
	cargo := cmp.Or(config.Variable("CARGO_HOME"), filepath.Join(config.Variable("HOME"), ".cargo"))
	if _, err := os.Stat(filepath.Join(cargo, "config.toml")); err == nil {
		_ = shared.Symlink(filepath.Join(cargo, "config.toml"), "cache/cargo/config.toml")
	}
	return space, nil
}

func (s *Space) makeFolders() error {
	if err := os.MkdirAll(s.Private, 0o700); err != nil {
		return err
	}
	if err := s.shared.MkdirAll(filepath.Join("tmp", s.name), 0o700); err != nil {
		return err
	}
	return s.shared.MkdirAll("cache/cargo", 0o700)
}

// openShared opens this user's folder under /tmp, which another user may have made first.
func openShared() (*os.Root, error) {
	dir := "/tmp/loopx-agent-" + strconv.Itoa(os.Getuid())
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	if owner, known := info.Sys().(*syscall.Stat_t); !info.IsDir() || !known || int(owner.Uid) != os.Getuid() {
		return nil, fmt.Errorf("%s, which holds the agent's build caches, is not a folder of yours: remove it", dir)
	}
	return os.OpenRoot(dir)
}

// PrivateParent returns the folder that holds each attempt's Private folder: in StateDir, or in
// CacheDir if the agent can write to StateDir. It reports false if the agent can write to both.
func PrivateParent(config host.Config) (string, bool) {
	const name = "attempts"
	for _, dir := range []string{config.StateDir, config.CacheDir} {
		if dir != "" && !Exposed(config, dir) {
			return filepath.Join(dir, name), true
		}
	}
	return filepath.Join(config.StateDir, name), false
}

// Exposed reports whether a sandboxed agent can write to path.
func Exposed(config host.Config, path string) bool {
	path = resolve(path)
	return slices.ContainsFunc([]string{"/tmp", config.Dir}, func(writable string) bool {
		relative, err := filepath.Rel(resolve(writable), path)
		return err == nil && filepath.IsLocal(relative)
	})
}

// resolve follows the links in as much of path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// caches maps the variables of build tools to folders within Cache.
var caches = [][2]string{
	{"XDG_CACHE_HOME", "xdg"},
	{"GOCACHE", "go-build"},
	{"GOPATH", "go"},
	{"GOMODCACHE", "go/pkg/mod"},
	{"npm_config_cache", "npm"},
	{"NPM_CONFIG_CACHE", "npm"},
	{"YARN_CACHE_FOLDER", "yarn"},
	{"PIP_CACHE_DIR", "pip"},
	{"UV_CACHE_DIR", "uv"},
	{"CARGO_HOME", "cargo"},
}

// Env returns the variables that let build tools work while HOME is read-only. Only hosts get
// them, so the validator never reads a cache that an agent could have poisoned.
func (s *Space) Env() []string {
	env := []string{"TMPDIR=" + s.Temp}
	for _, cache := range caches {
		env = append(env, cache[0]+"="+filepath.Join(s.Cache, cache[1]))
	}
	return env
}

// remove deletes the attempt's folders, and those that were abandoned long ago. What it cannot
// delete is only litter, so it reports nothing.
func (s *Space) remove() {
	defer s.shared.Close()
	removeFrom(s.shared, "tmp", s.name)
	if parent, err := os.OpenRoot(filepath.Dir(s.Private)); err == nil {
		defer parent.Close()
		removeFrom(parent, ".", s.name)
	}
}

func removeFrom(root *os.Root, dir, own string) {
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if entry.Name() == own || err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = root.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// Run gives an attempt a Space for as long as it runs. An error means that it could not start.
func Run(ctx context.Context, job host.Job, attempt func(*Space) (host.Outcome, error)) host.Outcome {
	space, err := create(job.Config)
	if err != nil {
		return notStarted(ctx, err)
	}
	defer space.remove()
	outcome, err := attempt(space)
	if err != nil {
		return notStarted(ctx, err)
	}
	return outcome
}

func notStarted(ctx context.Context, err error) host.Outcome {
	if ctx.Err() != nil {
		return host.Outcome{Failure: host.Interruption(ctx)}
	}
	return host.Outcome{Failure: host.Fail(events.EnvironmentFault, "%v", err)}
}
