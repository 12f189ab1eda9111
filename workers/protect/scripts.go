package protect

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// Manifest is the name of the files that Follow reads.
	Manifest = "package.json"
	// scriptSection, followed by a name, stands for that script with its pre and post scripts.
	// A * at the end of the name stands for any text.
	scriptSection = "scripts:"
	anyScript     = "*"
)

// installScripts are run by an install.
var installScripts = []string{"install", "prepare", "prepublish", "dependencies"}

// packageManager protects the scripts that a call of npm, pnpm, yarn or bun starts with.
func (f *finder) packageManager(dir, name string, r runner, args []string) {
	valued := r.chdir + " --workspace -F --filter --loglevel --reporter --registry --workspace-concurrency " +
		"--from --include --exclude -j --jobs"
	if name == "npm" {
		valued += " -w"
	}
	found := allOptions(args, valued)
	dir = chdir(dir, found, r.chdir)
	recursive := has(found, "-w --workspace --workspaces -r --recursive -F --filter")
	words := operands(args, valued)
	switch command := first(words); {
	case name == "yarn" && len(words) > 1 && (command == "workspace" || words[1] == "foreach"):
		words = words[2:]
		recursive = true
	case command == "workspaces", command == "recursive":
		words = words[1:]
		recursive = true
	}
	f.scripts(dir, recursive, startedScripts(name, words)...)
}

// startedScripts returns the scripts that a package manager's operands name.
func startedScripts(manager string, words []string) []string {
	switch command := first(words); {
	case len(words) == 0 && manager == "yarn", listed("install i ci add", command):
		return installScripts
	case len(words) == 0, listed("exec x dlx audit ls", command), manager == "bun" && command == "test":
		return nil
	case listed("run run-script", command):
		return words[1:min(2, len(words))]
	case listed("test t tst", command):
		return []string{"test"}
	case listed("pack publish", command), manager == "npm" && !listed("start stop", command):
		return []string{anyScript}
	default:
		return []string{command}
	}
}

// scriptRunner handles the programs that run the scripts which their operands name.
func (f *finder) scriptRunner(dir, name string, args []string) {
	switch name {
	case "npm-run-all", "run-s", "run-p":
		for _, task := range operands(args, "--max-parallel --npm-path") {
			script, _, _ := strings.Cut(task, " ")
			f.scripts(dir, false, script)
		}
	case "turbo", "lerna":
		tasks := operands(args, "-F --filter --scope --concurrency")
		f.scripts(dir, true, slices.DeleteFunc(tasks, func(task string) bool { return task == "run" })...)
	case "concurrently":
		for _, line := range operands(args, "-n --names -c --prefix-colors -s --success") {
			if manager, script, ok := strings.Cut(line, ":"); ok && runners[manager].scripts {
				line = manager + " run '" + strings.Replace(script+" ", " ", "' ", 1)
			}
			f.shell(dir, line)
		}
	}
}

// scripts protects scripts of the package in dir, or of every package.
func (f *finder) scripts(dir string, recursive bool, names ...string) {
	relative, ok := within(f.project, dir)
	if !ok {
		return
	}
	glob := path.Join(Escape(relative), Manifest)
	if recursive {
		glob = anyDepth + Manifest
	}
	for _, name := range names {
		if i := strings.IndexAny(name, "*{#"); i >= 0 {
			name = name[:i] + anyScript
		}
		if name == "" || name[0] == '/' { // an expansion, or pnpm's regular expression
			name = anyScript
		}
		f.needed = append(f.needed, glob)
		f.entries = append(f.entries, glob+"#"+scriptSection+name)
	}
}

// Follow returns the entries of Paths, and with them the scripts that their scripts call in turn.
// manifests holds every package.json of the tree that the work started from, by its path.
func Follow(entries []string, manifests map[string][]byte) []string {
	const project = "/project"
	given := len(entries)
	entries = slices.Clone(entries)
	known := map[string]bool{}
	for _, entry := range entries {
		known[entry] = true
	}
	scripts := map[string]scriptLines{}
	for file, manifest := range manifests {
		scripts[file], _ = scriptsOf(manifest) // a broken file runs nothing
	}
	for i := 0; i < len(entries); i++ {
		glob, section := Split(entries[i])
		name, ok := strings.CutPrefix(section, scriptSection)
		if !ok {
			continue
		}
		f := finder{project: project}
		for _, file := range manifestsOf(glob, manifests) {
			dir := path.Join(project, path.Dir(file))
			f.scripts(dir, false, name)
			for _, line := range scripts[file].runBy(name) {
				f.shell(dir, strings.ReplaceAll(line, "$npm_execpath", "yarn"))
			}
		}
		for _, entry := range f.entries {
			if strings.Contains(entry, "#"+scriptSection) && !known[entry] {
				known[entry] = true
				entries = append(entries, entry)
			}
		}
	}
	// Each package now has entries of its own, so a new one is free to bring its scripts.
	called := slices.DeleteFunc(entries[given:], func(entry string) bool { return strings.HasPrefix(entry, anyDepth) })
	return entries[:given+len(called)]
}

// manifestsOf returns the manifests that a glob matches, or else the nearest above, as npm would.
func manifestsOf(glob string, manifests map[string][]byte) []string {
	for {
		if _, found := manifests[unescape(glob)]; found && Escape(unescape(glob)) == glob {
			return []string{unescape(glob)}
		}
		var files []string
		for file := range manifests {
			if doublestar.MatchUnvalidated(glob, file) {
				files = append(files, file)
			}
		}
		dir := path.Dir(glob)
		if len(files) > 0 || dir == "." || dir == "/" {
			return files
		}
		glob = path.Join(path.Dir(dir), Manifest)
	}
}

// scriptLines is a manifest's scripts, by name.
type scriptLines map[string]string

func scriptsOf(manifest []byte) (scriptLines, error) {
	section, err := Section(Manifest, "scripts", manifest)
	if section == "" {
		return nil, err
	}
	var scripts map[string]json.RawMessage
	if err := json.Unmarshal([]byte(section), &scripts); err != nil {
		return nil, err
	}
	lines := scriptLines{}
	for script, text := range scripts {
		var line string
		if json.Unmarshal(text, &line) == nil { // npm skips the rest too
			lines[script] = line
		}
	}
	return lines, nil
}

// runBy returns the scripts that running name runs directly.
func (s scriptLines) runBy(name string) scriptLines {
	stem, open := strings.CutSuffix(name, anyScript)
	lines := scriptLines{}
	for _, run := range []string{stem, "pre" + stem, "post" + stem} {
		if line, found := s[run]; found {
			lines[run] = line
		}
		if !open {
			continue
		}
		for script, line := range s {
			if strings.HasPrefix(script, run) {
				lines[script] = line
			}
		}
	}
	return lines
}

func scriptsSection(manifest []byte, name string) (string, error) {
	scripts, err := scriptsOf(manifest)
	lines := scripts.runBy(name)
	if len(lines) == 0 {
		return "", err
	}
	canonical, err := json.Marshal(lines)
	return string(canonical), err
}
