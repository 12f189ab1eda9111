package protect

// runner is a program that takes what to do from files with well-known names.
type runner struct {
	// reads holds all the names that it looks for, since a new file could outrank the real one.
	reads []string
	// These list options: that change directory, that name the file to read instead, that name
	// one to read as well, and that send the runner through the packages of a workspace.
	chdir, instead, also, recursive string
	// upward runners also look in the directories above, and above their arguments.
	upward bool
}

const packageScripts = "package.json#scripts"

var runners = map[string]runner{
	"make": {
		reads: []string{"GNUmakefile", "makefile", "Makefile"},
		chdir: "-C --directory", instead: "-f --file --makefile",
	},
	"npm":  {reads: []string{packageScripts, ".npmrc"}, chdir: "--prefix -C", recursive: "-w --workspace --workspaces"},
	"pnpm": {reads: []string{packageScripts, ".npmrc"}, chdir: "--dir -C", recursive: "-r --recursive -F --filter"},
	"yarn": {reads: []string{packageScripts, ".npmrc", ".yarnrc", ".yarnrc.yml"}, chdir: "--cwd"},
	"bun":  {reads: []string{packageScripts, "bunfig.toml"}, chdir: "--cwd"},
	"deno": {reads: []string{"deno.json#tasks"}},
	"pytest": {
		reads: []string{
			"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml",
			"pyproject.toml#tool.pytest", "setup.cfg#tool:pytest", "tox.ini#pytest",
		},
		also: "-c --config-file", upward: true,
	},
	"tox":      {reads: []string{"tox.ini", "tox.toml", "pyproject.toml#tool.tox"}, instead: "-c --conf"},
	"nox":      {reads: []string{"noxfile.py"}, instead: "-f --noxfile"},
	"just":     {reads: []string{"justfile", "Justfile", ".justfile"}, instead: "-f --justfile"},
	"task":     {reads: []string{"{T,t}askfile.{yml,yaml}"}, chdir: "-d --dir", instead: "-t --taskfile"},
	"rake":     {reads: []string{"Rakefile", "rakefile"}, chdir: "-C --directory", instead: "-f --rakefile"},
	"composer": {reads: []string{"composer.json#scripts"}, chdir: "-d --working-dir"},
}

func (f *finder) runner(dir string, r runner, args []string) {
	found := allOptions(args, r.chdir+" "+r.instead+" "+r.also)
	dir = chdir(dir, found, r.chdir)
	for _, file := range values(found, r.instead+" "+r.also) {
		f.file(dir, file)
	}
	if has(found, r.instead) {
		return
	}
	for _, name := range r.reads {
		switch {
		case r.upward:
			f.globs(f.project, anyDepth+name)
		case name == packageScripts && has(found, r.recursive):
			f.globs(dir, anyDepth+name)
		default:
			f.globs(dir, name)
		}
	}
}
