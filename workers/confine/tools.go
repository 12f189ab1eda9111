package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"loopx/workers/proc"
)

// cache is folders in which a tool keeps what it can fetch or build again.
type cache struct {
	// programs says when missing folders are made: if one is on PATH or in the project, or none is named.
	programs []string
	folders  []string
}

func (p Policy) caches() []cache {
	cargo := p.folder("CARGO_HOME", ".cargo")
	gradle := each(p.folder("GRADLE_USER_HOME", ".gradle"),
		"caches", "wrapper", "daemon", "native", "notifications", "workers", ".tmp")
	state := p.folder("XDG_STATE_HOME", ".local/state")
	goPath, _, _ := strings.Cut(cmp.Or(p.goSetting("GOPATH"), p.inHome("go")), ":")
	general := []string{p.folder("XDG_CACHE_HOME", ".cache"), p.goSetting("GOCACHE"), p.goSetting("GOMODCACHE")}
	for _, name := range []string{
		"GOTMPDIR", "npm_config_cache", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "YARN_GLOBAL_FOLDER", "COREPACK_HOME",
		"BUN_INSTALL_CACHE_DIR", "DENO_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR",
		"POETRY_VIRTUALENVS_PATH", "CARGO_TARGET_DIR", "CCACHE_DIR", "SCCACHE_DIR", "NUGET_PACKAGES",
	} {
		general = append(general, p.variable(name))
	}
	if runtime.GOOS == "darwin" {
		general = append(general, p.inHome("Library/Caches"))
	}
	return []cache{
		{nil, general},
		{[]string{"go"}, each(goPath, "pkg")},
		{[]string{"node"}, []string{cmp.Or(setting(p.inHome(".npmrc"), "cache"), p.inHome(".npm")), p.pnpmStore()}},
		{[]string{"pnpm"}, []string{under(p.pnpmHome(), ".tools"), under(state, "pnpm")}},
		{[]string{"yarn"}, each(p.inHome(".yarn"), "berry")},
		{[]string{"bun"}, each(p.inHome(".bun"), "install/cache")},
		{[]string{"cargo"}, each(cargo, "registry", "git")},
		{[]string{"rustup"}, each(p.folder("RUSTUP_HOME", ".rustup"), "tmp", "downloads")},
		{[]string{"mvn", "mvnw"}, each(p.inHome(".m2"), "repository", "wrapper")},
		{[]string{"gradle", "gradlew"}, gradle},
		{[]string{"dotnet"}, each(p.inHome(".nuget"), "packages")},
	}
}

// toolRules lets a command in dir write to devices, temporary folders and caches, and nowhere else.
func (p Policy) toolRules(dir string) proc.Rules {
	// The home folder has a rule of its own, since it may lie in a temporary one.
	rules := proc.Rules{}.With(proc.Read, "/", p.variable("HOME"))
	rules = rules.With(proc.Write, "/dev", "/proc", "/tmp", "/var/tmp", p.variable("TMPDIR"))
	if temp := p.variable("TMPDIR"); runtime.GOOS == "darwin" && filepath.Base(temp) == "T" {
		rules = rules.With(proc.Write, filepath.Join(temp, "../C")) // confstr's DARWIN_USER_CACHE_DIR
	}
	var path []string
	if p.Getenv != nil {
		path = filepath.SplitList(p.Getenv("PATH"))
	}
	var caches proc.Rules
	for _, cache := range p.caches() {
		cache.make(append(path, dir))
		caches = caches.With(proc.Write, cache.folders...)
	}
	// Cargo locks these, and they lie beside its settings and programs.
	locks := each(p.folder("CARGO_HOME", ".cargo"), ".package-cache", ".package-cache-mutate")
	rules = append(rules, caches...).With(proc.Write, locks...)
	for _, programs := range path {
		if caches.At(programs).Path != "" {
			rules = rules.With(proc.Read, programs)
		}
	}
	return rules
}

func (c cache) make(path []string) {
	needless := func(dir string) bool { return !filepath.IsAbs(dir) || exists(dir) }
	missing := slices.DeleteFunc(slices.Clone(c.folders), needless)
	if len(missing) == 0 || !c.used(path) {
		return
	}
	for _, dir := range missing {
		_ = os.MkdirAll(dir, 0o700) // the tool could not have made it either
	}
}

func (c cache) used(path []string) bool {
	for _, program := range c.programs {
		if slices.ContainsFunc(path, func(dir string) bool { return exists(filepath.Join(dir, program)) }) {
			return true
		}
	}
	return len(c.programs) == 0
}

// toolEnv names pnpm's usual store. Left to itself, pnpm would make one in the project, since no
// hard link crosses a mount.
func (p Policy) toolEnv(dir string) []string {
	store := p.pnpmStore()
	if store == "" {
		return nil
	}
	env := []string{"pnpm_config_store_dir=" + store}
	// Before version 11 pnpm reads npm's variables, and npm warns of those that it does not know.
	if !exists(filepath.Join(dir, "package-lock.json")) {
		env = append(env, "npm_config_store_dir="+store)
	}
	return env
}

func (p Policy) pnpmHome() string {
	usual := p.inHome(".local/share/pnpm")
	if runtime.GOOS == "darwin" {
		usual = p.inHome("Library/pnpm")
	}
	return cmp.Or(p.variable("PNPM_HOME"), under(p.variable("XDG_DATA_HOME"), "pnpm"), usual)
}

func (p Policy) pnpmStore() string {
	config := p.folder("XDG_CONFIG_HOME", ".config")
	return cmp.Or(
		p.variable("pnpm_config_store_dir"), p.variable("npm_config_store_dir"), p.variable("NPM_CONFIG_STORE_DIR"),
		setting(p.inHome(".npmrc"), "store-dir"),
		setting(under(config, "pnpm/config.yaml"), "storeDir"),
		setting(under(config, "pnpm/rc"), "store-dir"),
		under(p.pnpmHome(), "store"),
	)
}

// goSetting also finds what `go env -w` has set.
func (p Policy) goSetting(name string) string {
	config := p.folder("XDG_CONFIG_HOME", ".config")
	if runtime.GOOS == "darwin" {
		config = p.inHome("Library/Application Support")
	}
	return cmp.Or(p.variable(name), setting(cmp.Or(p.variable("GOENV"), under(config, "go/env")), name))
}

// setting returns the absolute path that a file of `name=value` or `name: value` lines gives a name, or "".
func setting(file, name string) string {
	content, _ := os.ReadFile(file)
	if !strings.Contains(string(content), name) {
		return ""
	}
	line := regexp.MustCompile(`(?m)^` + name + `\s*[=:]\s*["']?(/[^"'\r\n]*)`).FindSubmatch(content)
	if line == nil {
		return ""
	}
	return strings.TrimSpace(string(line[1]))
}

func each(dir string, names ...string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = under(dir, name)
	}
	return paths
}
