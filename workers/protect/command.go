package protect

import (
	"path"
	"slices"
	"strings"
)

// command protects what one argv, run in dir, runs and reads.
func (f *finder) command(dir string, argv []string) {
	if first(argv) == "" || f.atLimit() {
		return
	}
	f.depth++
	defer func() { f.depth-- }()
	if strings.Contains(argv[0], "/") {
		f.script(dir, argv[0])
	}
	name, args := family(argv[0]), argv[1:]
	f.calls = append(f.calls, Call{dir: dir, Program: name, Args: args})
	for _, arg := range args {
		f.named = append(f.named, resolve(dir, arg[strings.IndexByte(arg, '=')+1:]))
	}
	f.scriptRunner(dir, name, args)
	if r, ok := runners[name]; ok {
		f.runner(dir, name, r, args)
	}
	if w, rest, ok := wrapperOf(name, args); ok {
		f.wrapped(dir, w, rest)
	} else if in, ok := interpreters[name]; ok {
		f.interpreted(dir, in, args)
	} else if name == "go" {
		f.goRun(dir, args)
	}
	if i := slices.Index(args, "-o"); i >= 0 && listed(compilers, name) {
		f.builds(resolve(dir, first(args[i+1:])))
	}
}

const compilers = "go cc c++ gcc g++ clang clang++ rustc ghc gfortran swiftc"

// family gives one name to a program's versions and aliases.
func family(program string) string {
	switch name := strings.TrimRight(path.Base(program), "0123456789.-"); name {
	case "bash", "dash", "zsh", "ksh", "ash":
		return "sh"
	case "pypy":
		return "python"
	case "nodejs", "tsx", "ts-node":
		return "node"
	case "gmake":
		return "make"
	case "py.test":
		return "pytest"
	default:
		return name
	}
}

// wrapper is a program that runs its arguments as a command. Its fields list options.
type wrapper struct {
	valued, chdir string
	operands      int  // those before the command
	python        bool // the command may be a Python script or -m and a module
}

var wrappers = map[string]wrapper{
	"env":         {valued: "-u --unset -C --chdir", chdir: "-C --chdir"},
	"timeout":     {valued: "-s --signal -k --kill-after", operands: 1},
	"nice":        {valued: "-n --adjustment"},
	"cross-env":   {},
	"nohup":       {},
	"setsid":      {},
	"command":     {},
	"exec":        {valued: "-a"},
	"time":        {valued: "-f -o"},
	"stdbuf":      {valued: "-i -o -e"},
	"sudo":        {valued: "-u -g"},
	"flock":       {valued: "-w -E", operands: 1},
	"xargs":       {valued: "-n -P -I -L -d"},
	"xvfb-run":    {valued: "-n -s --server-args"},
	"npx":         {valued: "-p --package"},
	"npm exec":    {valued: "--package"},
	"pnpm exec":   {},
	"bundle exec": {},
	"poetry run":  {},
	"pipenv run":  {},
	"pdm run":     {},
	"uv run": {
		valued: "--with --python -p --extra --group --package --project --env-file --directory",
		chdir:  "--directory",
		python: true,
	},
	"coverage run": {valued: "--source --include --omit --rcfile", python: true},
}

func wrapperOf(name string, args []string) (w wrapper, rest []string, ok bool) {
	if w, ok := wrappers[name]; ok {
		return w, args, true
	}
	w, ok = wrappers[name+" "+first(args)]
	return w, args[min(1, len(args)):], ok
}

// unwrap returns a wrapper's options, the variables that it sets, and its command.
func (w wrapper) unwrap(args []string) (found []option, assigns, argv []string) {
	found, argv = options(args, w.valued)
	argv = argv[min(w.operands, len(argv)):]
	for strings.Contains(first(argv), "=") {
		assigns = append(assigns, argv[0])
		argv = argv[1:]
	}
	return found, assigns, argv
}

func (f *finder) wrapped(dir string, w wrapper, args []string) {
	found, _, argv := w.unwrap(args)
	dir = chdir(dir, found, w.chdir)
	switch {
	case w.python && has(found, "-m --module"):
		f.module(dir, argv)
	case w.python && strings.HasSuffix(first(argv), ".py"):
		f.script(dir, argv[0])
	default:
		f.command(dir, argv)
	}
}

// interpreter is a program whose first operand is a script. Its fields list options.
type interpreter struct {
	valued string
	// scriptless options mean that the operand is no script: it is data, or a file to be checked.
	scriptless string
	// loads name further files that are run or obeyed.
	loads string
	// line and module make the operand a shell line or a Python module.
	line, module string
	// run is an optional subcommand, and commands are the others.
	run, commands string
}

var interpreters = map[string]interpreter{
	"sh":     {valued: "-o -O --rcfile", scriptless: "-n -s", line: "-c"},
	"python": {valued: "-W -X", scriptless: "-c", module: "-m"},
	"node": {
		valued: "-r --require --import --loader --experimental-loader " +
			"-C --conditions --env-file --test-reporter --test-name-pattern --run",
		scriptless: "-e --eval -p --print -c --check --test --run",
		loads:      "-r --require --import --loader --experimental-loader",
	},
	"ruby":    {valued: "-I -r -W", scriptless: "-e -c -S", loads: "-r"},
	"perl":    {valued: "-I -M -m", scriptless: "-e -E -c"},
	"php":     {valued: "-d -c", scriptless: "-r -l"},
	"lua":     {valued: "-l", scriptless: "-e"},
	"Rscript": {scriptless: "-e"},
	"deno":    {valued: "-c --config", run: "run", commands: "test task check lint fmt bench eval install compile"},
	"bun":     {scriptless: "-e --eval", run: "run", commands: "test install build x"},
}

func (f *finder) interpreted(dir string, in interpreter, args []string) {
	if in.run != "" && first(args) == in.run {
		args = args[1:]
	}
	found, rest := options(args, in.valued)
	for _, file := range values(found, in.loads) {
		if strings.HasPrefix(file, ".") || path.IsAbs(file) { // anything else is a package
			f.file(dir, file)
		}
	}
	switch operand := first(rest); {
	case has(found, "--run"):
		f.scripts(dir, false, values(found, "--run")...)
	case has(found, in.scriptless), operand == "-", listed(in.commands, operand):
	case has(found, in.line):
		f.shell(dir, operand)
	case has(found, in.module):
		f.module(dir, rest)
	case in.run == "" || path.Ext(operand) != "" && !strings.Contains(operand, ":"):
		f.script(dir, operand)
	}
}

// module handles python -m. The working directory is searched first, so a file there would also
// take the place of an installed module such as pytest.
func (f *finder) module(dir string, argv []string) {
	if first(argv) == "" {
		return
	}
	file := strings.ReplaceAll(argv[0], ".", "/")
	f.file(dir, file+".py")
	f.file(dir, file+"/__main__.py")
	f.command(dir, argv)
}

// goRun protects the files in "go run x.go". A package, as in "go run .", is the work itself.
func (f *finder) goRun(dir string, args []string) {
	found, args := options(args, "-C")
	if first(args) != "run" {
		return
	}
	isSource := func(arg string) bool { return strings.HasSuffix(arg, ".go") }
	for args = args[1:]; strings.HasPrefix(first(args), "-"); args = args[1:] {
		if len(args) > 1 && listed("-tags -ldflags -gcflags -mod -exec", args[0]) {
			args = args[1:]
		}
	}
	for ; isSource(first(args)); args = args[1:] {
		f.script(chdir(dir, found, "-C"), args[0])
	}
}
