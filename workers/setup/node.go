package setup

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
)

// nodeManager says how to recognise a package manager, and how it installs with and without its lock file.
type nodeManager struct {
	name  string
	locks []string
	// marks are other files that only it makes or reads.
	marks            []string
	locked, unlocked string
}

const (
	npmInstall = "npm install --no-save --include=dev --no-audit --no-fund"
	// Without a terminal, pnpm gives up where it would ask before it rebuilds node_modules.
	pnpmInstall  = "pnpm install --config.confirmModulesPurge=false"
	yarnInstall  = "yarn install --non-interactive --production=false"
	berryInstall = "yarn install --immutable"
)

// npm comes last, since a stray package-lock.json is a common accident.
var nodeManagers = []nodeManager{
	{
		name: "pnpm", locks: []string{"pnpm-lock.yaml"}, marks: []string{"node_modules/.modules.yaml", "pnpm-workspace.yaml"},
		locked: pnpmInstall + " --frozen-lockfile", unlocked: pnpmInstall + " --no-lockfile",
	},
	{
		name: "yarn", locks: []string{"yarn.lock"}, marks: []string{"node_modules/.yarn-integrity", ".yarnrc.yml"},
		locked: yarnInstall + " --frozen-lockfile", unlocked: yarnInstall + " --no-lockfile",
	},
	{name: "bun", locks: []string{"bun.lock", "bun.lockb"}},
	{name: "deno", locks: []string{"deno.lock"}},
	{
		name: "npm", locks: []string{"package-lock.json", "npm-shrinkwrap.json"},
		marks: []string{"node_modules/.package-lock.json"}, locked: npmInstall, unlocked: npmInstall,
	},
}

// packageJSON is what a package.json says of how it is installed.
type packageJSON struct {
	PackageManager       string          `json:"packageManager"`
	Workspaces           json.RawMessage `json:"workspaces"`
	Dependencies         json.RawMessage `json:"dependencies"`
	DevDependencies      json.RawMessage `json:"devDependencies"`
	OptionalDependencies json.RawMessage `json:"optionalDependencies"`
}

func (f *folder) packageJSON() (p packageJSON) {
	content := bytes.TrimPrefix(f.read("package.json"), []byte("\ufeff"))
	_ = json.Unmarshal(content, &p) // the manager says best what is wrong with it
	return p
}

func nodeStep(f *folder) string {
	if !f.has("package.json") && !f.has("pnpm-workspace.yaml") || f.linked("node_modules") {
		return ""
	}
	installed := f.has("node_modules") || f.has(".pnp.cjs")
	if f.aside() && !installed {
		return ""
	}
	p := f.packageJSON()
	m := nodeManagerOf(f, p)
	locked := slices.ContainsFunc(m.locks, f.has)
	berry := m.name == "yarn" && usesBerry(f, p)
	declares := f.isNodeWorkspace() || p.Dependencies != nil || p.DevDependencies != nil || p.OptionalDependencies != nil
	switch {
	case locked && berry:
		return berryInstall
	case locked:
		return m.locked
	case berry: // it cannot install without making a lock file
		return ""
	case !declares, f.parent != nil && (!installed || f.inNodeWorkspace()):
		return ""
	default:
		return m.unlocked
	}
}

// nodeManagerOf goes by the packageManager field, then by lock files, then by what was installed.
func nodeManagerOf(f *folder, p packageJSON) nodeManager {
	declared := func(m nodeManager) bool { return strings.HasPrefix(p.PackageManager, m.name+"@") }
	locked := func(m nodeManager) bool { return slices.ContainsFunc(m.locks, f.has) }
	marked := func(m nodeManager) bool {
		return slices.ContainsFunc(m.marks, func(mark string) bool { return exists(filepath.Join(f.dir, mark)) })
	}
	both := func(m nodeManager) bool { return locked(m) && marked(m) }
	for _, evident := range []func(nodeManager) bool{declared, both, locked, marked} {
		if i := slices.IndexFunc(nodeManagers, evident); i >= 0 {
			return nodeManagers[i]
		}
	}
	return nodeManagers[len(nodeManagers)-1]
}

func usesBerry(f *folder, p packageJSON) bool {
	if version, ok := strings.CutPrefix(p.PackageManager, "yarn@"); ok {
		return !strings.HasPrefix(version, "1.")
	}
	if f.has("yarn.lock") {
		return bytes.Contains(f.read("yarn.lock"), []byte("__metadata:"))
	}
	return f.has(".yarnrc.yml")
}

func (f *folder) isNodeWorkspace() bool {
	return f.has("pnpm-workspace.yaml") || f.packageJSON().Workspaces != nil
}

func (f *folder) inNodeWorkspace() bool {
	return f.parent != nil && (f.parent.isNodeWorkspace() || f.parent.inNodeWorkspace())
}
