package runners

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// projectVariable names the folder to which the scripts make names relative.
const projectVariable = "LOOPX_TEST_PROJECT"

// Each language's folder has a base, which its other files use, and a file for each runner.
//
//go:embed python/*.py node/*.js
var sources embed.FS

func init() { register(func() runner { return scripts{} }) }

// scripts has every Python and Node process load a script, which waits for a runner to start there. Unlike a flag or a
// plugin, a script reaches a runner however it is started, adds nothing to its output, and is not missed if it is lost.
type scripts struct{}

func (scripts) attach(p *Probe) error {
	python, err := writeScript(p, "python/sitecustomize.py", "python/*.py")
	if err != nil {
		return err
	}
	node, err := writeScript(p, "hook.cjs", "node/*.js")
	if err != nil {
		return err
	}
	search := filepath.Dir(python)
	if own := p.getenv("PYTHONPATH"); own != "" {
		search += string(os.PathListSeparator) + own
	}
	p.setenv("PYTHONPATH", search)
	require := "--require " + strconv.Quote(node)
	p.setenv("NODE_OPTIONS", strings.TrimSpace(p.getenv("NODE_OPTIONS")+" "+require))
	p.hooks = map[string]hook{"PYTHONPATH": {filepath.Dir(python), ":"}, "NODE_OPTIONS": {require, `\ `}}
	p.setenv(projectVariable, p.dir)
	return nil
}

// report is empty, since the scripts write to the file of results.
func (scripts) report(*Probe) (Report, error) { return Report{}, nil }

// writeScript joins the sources that match pattern into one scratch file. The base comes first by its name.
func writeScript(p *Probe, name, pattern string) (string, error) {
	paths, err := fs.Glob(sources, pattern)
	if err != nil {
		return "", err
	}
	var script strings.Builder
	for _, path := range paths {
		text, err := sources.ReadFile(path)
		if err != nil {
			return "", err
		}
		script.Write(text)
	}
	return p.write(name, script.String())
}
