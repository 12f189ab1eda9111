package protect

import "path"

// runner is a program that takes what to do from files with well-known names.
type runner struct {
	// reads holds all the names that it looks for, since a new file could outrank the real one.
	reads []string
	// needs holds the usual names of the file that it has nothing to do without.
	needs []string
	// These list options: that change directory, that name the file to read instead, and that name
	// one to read as well.
	chdir, instead, also string
	// upward runners also look in the directories above, and above their arguments.
	upward bool
	// scripts is set for those that run the scripts of a package.json.
	scripts bool
}

var runners = map[string]runner{
	"make": {
		reads: []string{"GNUmakefile", "makefile", "Makefile"}, needs: []string{"Makefile"},
		chdir: "-C --directory", instead: "-f --file --makefile",
	},
	"npm":  {reads: []string{".npmrc"}, needs: []string{Manifest}, chdir: "--prefix -C", scripts: true},
	"pnpm": {reads: []string{".npmrc"}, chdir: "--dir -C", scripts: true},
	"yarn": {reads: []string{".npmrc", ".yarnrc", ".yarnrc.yml"}, chdir: "--cwd", scripts: true},
	"bun":  {reads: []string{"bunfig.toml"}, chdir: "--cwd", scripts: true},
	"deno": {reads: []string{"deno.json#tasks"}, needs: []string{"deno.json"}},
	"pytest": {
		reads: []string{
			"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml",
			"pyproject.toml#tool.pytest", "setup.cfg#tool:pytest", "tox.ini#pytest",
		},
		needs: []string{"pyproject.toml"}, also: "-c --config-file", upward: true,
	},
	"tox": {
		reads: []string{"tox.ini", "tox.toml", "pyproject.toml#tool.tox"}, needs: []string{"tox.ini", "pyproject.toml"},
		instead: "-c --conf",
	},
	"nox": {reads: []string{"noxfile.py"}, needs: []string{"noxfile.py"}, instead: "-f --noxfile"},
	"just": {
		reads: []string{"justfile", "Justfile", ".justfile"}, needs: []string{"justfile", "Justfile"},
		instead: "-f --justfile",
	},
	"task": {
		reads: []string{"{T,t}askfile.{yml,yaml}"}, needs: []string{"Taskfile.yml", "Taskfile.yaml"},
		chdir: "-d --dir", instead: "-t --taskfile",
	},
	"rake": {
		reads: []string{"Rakefile", "rakefile"}, needs: []string{"Rakefile"},
		chdir: "-C --directory", instead: "-f --rakefile",
	},
	"composer": {reads: []string{"composer.json#scripts"}, needs: []string{"composer.json"}, chdir: "-d --working-dir"},
}

func (f *finder) runner(dir, program string, r runner, args []string) {
	if r.scripts {
		f.packageManager(dir, program, r, args)
	}
	found := allOptions(args, r.chdir+" "+r.instead+" "+r.also)
	dir = chdir(dir, found, r.chdir)
	for _, file := range values(found, r.instead+" "+r.also) {
		f.script(dir, file)
	}
	if has(found, r.instead) {
		return
	}
	for _, name := range r.reads {
		if r.upward {
			f.globs(f.project, anyDepth+name)
		} else {
			f.globs(dir, name)
		}
	}
	if relative, ok := within(f.project, dir); ok {
		for _, name := range r.needs {
			f.needed = append(f.needed, path.Join(Escape(relative), name))
		}
	}
}
