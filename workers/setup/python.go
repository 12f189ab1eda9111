package setup

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"loopx/workers/protect"
)

// The variables keep both from installing into an active or a system Python.
const (
	uvInstall     = "UV_PROJECT_ENVIRONMENT=.venv uv sync --locked --inexact"
	poetryInstall = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true poetry install --no-interaction"
	sitePackages  = "lib/*/site-packages"
)

// checkNames are the names of the extras, groups and requirements files that checks usually need.
var checkNames = []string{"dev", "test", "tests", "testing"}

// pyproject is what a pyproject.toml says of how it is installed.
type pyproject struct {
	Project struct {
		Name         string         `toml:"name"`
		Dependencies []string       `toml:"dependencies"`
		Extras       map[string]any `toml:"optional-dependencies"`
	} `toml:"project"`
	Groups map[string]any `toml:"dependency-groups"`
	Tool   struct {
		UV struct {
			Workspace map[string]any `toml:"workspace"`
		} `toml:"uv"`
		Poetry struct {
			Name     string         `toml:"name"`
			Packages []any          `toml:"packages"`
			Groups   map[string]any `toml:"group"`
			Extras   map[string]any `toml:"extras"`
		} `toml:"poetry"`
	} `toml:"tool"`
}

func (f *folder) pyproject() (p pyproject) {
	if !f.has("pyproject.toml") {
		return p
	}
	if content := f.read("pyproject.toml"); !protect.LargeTOML(content) {
		_ = toml.Unmarshal(content, &p) // the manager says best what is wrong with it
	}
	return p
}

func pythonStep(f *folder) string {
	switch {
	case f.linked(".venv"), f.aside() && len(f.venvs) == 0:
		return ""
	case f.has("uv.lock") && f.has("pyproject.toml"):
		return uvStep(f.pyproject())
	case f.has("poetry.lock") && f.has("pyproject.toml"):
		return poetryStep(f, f.pyproject())
	case f.lockedByAnother():
		return ""
	default:
		return pipStep(f, f.pyproject())
	}
}

// lockedByAnother reports whether the environment that a folder would use is not pip's to change.
func (f *folder) lockedByAnother() bool {
	locked := slices.ContainsFunc([]string{"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"}, f.has)
	return locked || len(f.venvs) == 0 && f.parent != nil && f.parent.lockedByAnother()
}

func uvStep(p pyproject) string {
	line := uvInstall + flags("--extra", p.Project.Extras) + flags("--group", p.Groups)
	if p.Tool.UV.Workspace != nil {
		line += " --all-packages"
	}
	return line
}

func poetryStep(f *folder, p pyproject) string {
	poetry := p.Tool.Poetry
	line := poetryInstall + flags("--extras", p.Project.Extras, poetry.Extras) + flags("--with", p.Groups, poetry.Groups)
	// Poetry fails on an application that has no package of the project's name.
	packaged := len(poetry.Packages) > 0
	for _, name := range []string{p.Project.Name, poetry.Name} {
		module := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(name))
		for _, file := range []string{module, module + ".py", "src/" + module, "src/" + module + ".py"} {
			packaged = packaged || module != "" && exists(filepath.Join(f.dir, file))
		}
	}
	if !packaged {
		line += " --no-root"
	}
	return line
}

// forChecks returns those of checkNames that any of the tables has.
func forChecks(tables ...map[string]any) []string {
	return slices.DeleteFunc(slices.Clone(checkNames), func(name string) bool {
		return !slices.ContainsFunc(tables, func(table map[string]any) bool { return table[name] != nil })
	})
}

func flags(flag string, tables ...map[string]any) (text string) {
	for _, name := range forChecks(tables...) {
		text += " " + flag + " " + name
	}
	return text
}

// pipStep installs into the nearest virtual environment of the project, and never makes one.
func pipStep(f *folder, p pyproject) string {
	owner := f
	for len(owner.venvs) == 0 {
		if owner.parent == nil {
			return ""
		}
		owner = owner.parent
	}
	venv := &folder{dir: filepath.Join(owner.dir, owner.venvs[0])}
	targets := pipTargets(f, p, venv)
	relative, _ := filepath.Rel(f.dir, venv.dir) // both are below the same top
	python := quote(path.Join(relative, "bin/python"))
	switch {
	case targets == "":
		return ""
	case len(venv.glob(sitePackages+"/pip")) > 0:
		return python + " -m pip install --no-input --require-virtualenv" + targets
	case bytes.Contains(venv.read("pyvenv.cfg"), []byte("\nuv = ")):
		return "uv pip install --python " + python + targets
	default:
		return ""
	}
}

func pipTargets(f *folder, p pyproject, venv *folder) (targets string) {
	files := []string{"requirements.txt", "requirements/base.txt"}
	for _, name := range checkNames {
		files = append(files, "requirements-"+name+".txt", "requirements_"+name+".txt", name+"-requirements.txt")
		files = append(files, "requirements/"+name+".txt")
	}
	for _, file := range files {
		if first, _, _ := strings.Cut(file, "/"); f.has(first) && exists(filepath.Join(f.dir, file)) {
			targets += " -r " + file
		}
	}
	if (f.has("pyproject.toml") || f.has("setup.py")) && editable(f, venv) {
		if extras := forChecks(p.Project.Extras); len(extras) > 0 {
			return targets + " -e " + quote(".["+strings.Join(extras, ",")+"]")
		}
		return targets + " -e ."
	}
	if targets != "" || len(f.venvs) == 0 || len(p.Project.Dependencies) == 0 {
		return targets
	}
	targets = " --"
	for _, requirement := range p.Project.Dependencies {
		targets += " " + quote(requirement)
	}
	return targets
}

// editable reports whether the package in a folder is installed in venv in editable mode.
func editable(f, venv *folder) bool {
	here, err := os.Stat(f.dir)
	if err != nil {
		return false
	}
	isHere := func(dir string) bool {
		there, err := os.Stat(dir)
		return err == nil && os.SameFile(here, there)
	}
	for _, file := range venv.glob(sitePackages + "/*.egg-link") { // an older pip's record
		dir, top, _ := strings.Cut(string(venv.read(file)), "\n")
		if isHere(filepath.Join(dir, strings.TrimSpace(top))) {
			return true
		}
	}
	return slices.ContainsFunc(venv.glob(sitePackages+"/*.dist-info/direct_url.json"), func(file string) bool {
		var origin struct {
			URL string `json:"url"`
			Dir struct {
				Editable bool `json:"editable"`
			} `json:"dir_info"`
		}
		if err := json.Unmarshal(venv.read(file), &origin); err != nil {
			return false
		}
		source, err := url.Parse(origin.URL)
		return err == nil && origin.Dir.Editable && isHere(source.Path)
	})
}
