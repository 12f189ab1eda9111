// Package setup knows which files declare a project's dependencies, what installs them, and how
// what was installed in the person's directory is made to work in a copy.
package setup

import (
	"path"
	"slices"
	"strings"
)

var inputs = strings.Fields(`package.json package-lock.json npm-shrinkwrap.json .npmrc
	pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs yarn.lock .yarnrc .yarnrc.yml
	pyproject.toml uv.lock uv.toml poetry.lock poetry.toml setup.py setup.cfg .python-version`)

// IsInput reports whether a change to a file, named from the project's top, may change the dependencies.
func IsInput(file string) bool {
	dir, name := path.Split(file)
	switch path.Ext(name) {
	case ".txt":
		return strings.Contains(name, "requirements") || strings.Contains(name, "constraints") ||
			path.Base(dir) == "requirements"
	case ".patch": // patch-package, pnpm and Yarn apply these as they install
		return path.Base(dir) == "patches"
	default:
		return slices.Contains(inputs, name)
	}
}

// Infer returns the shell line that installs what the files in dir declare, or "" if there is none.
// It changes no file that git tracks, so it is also safe in the person's own directory.
func Infer(dir string) string {
	var steps []string
	for _, f := range folders(dir) {
		for _, step := range []string{nodeStep(f), pythonStep(f)} {
			switch {
			case step == "":
			case f.parent == nil:
				steps = append(steps, step)
			default:
				steps = append(steps, "(cd "+quote("./"+f.name)+" && "+step+")")
			}
		}
	}
	return strings.Join(steps, " && ")
}

// Missing reports whether a copy needs the inferred setup although no input changed. That is so when
// Poetry keeps the environment outside the project, under a name that only the original's path gives.
func Missing(dir string) bool {
	return slices.ContainsFunc(folders(dir), func(f *folder) bool {
		return !f.has(".venv") && strings.Contains(pythonStep(f), poetryInstall)
	})
}

// quote makes one shell word of text.
func quote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
