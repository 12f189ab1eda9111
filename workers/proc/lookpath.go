package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// LookPath returns the absolute path of the program that Start would run. A name without a slash
// is searched for in env's PATH. Relative paths, in program or PATH, are taken from dir.
func LookPath(program, dir string, env []string) (string, error) {
	dir, err := existing(dir)
	if err != nil {
		return "", cannotStart(program, fmt.Errorf("its working directory: %w", err))
	}
	path, err := find(program, dir, env)
	if err != nil {
		return "", cannotStart(program, err)
	}
	if err := checkInterpreter(path, dir); err != nil {
		return "", cannotStart(program, err)
	}
	return path, nil
}

// existing returns the absolute form of a path that exists.
func existing(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	_, err = os.Stat(path)
	return path, err
}

func find(program, dir string, env []string) (string, error) {
	if strings.Contains(program, "/") {
		path := from(dir, program)
		return path, checkExecutable(path)
	}
	for _, entry := range filepath.SplitList(getenv(env, "PATH", defaultPath)) {
		if path := from(dir, filepath.Join(entry, program)); checkExecutable(path) == nil {
			return path, nil
		}
	}
	return "", errors.New("no such program in PATH")
}

func checkExecutable(path string) error {
	_, err := exec.LookPath(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("no such file")
	case errors.Is(err, fs.ErrPermission):
		return errors.New("it is not executable (see chmod +x)")
	default:
		return errors.Unwrap(err)
	}
}

// checkInterpreter refuses a script whose #! line cannot work. Once past the gate, that would
// look like a command that ran and failed.
func checkInterpreter(path, dir string) error {
	line, isScript := strings.CutPrefix(firstLine(path), "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 {
		return nil
	}
	if strings.HasSuffix(line, "\r") && (len(words) == 1 || len(words) == 2 && filepath.Base(words[0]) == "env") {
		return errors.New("its #! line ends in a carriage return; save it with LF line endings")
	}
	if err := checkExecutable(from(dir, words[0])); err != nil {
		return fmt.Errorf("its interpreter %q: %w", words[0], err)
	}
	return nil
}

// firstLine is empty for a program that may be run but not read.
func firstLine(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	var head [512]byte
	n, _ := f.Read(head[:])
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	return line
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func getenv(env []string, name, fallback string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return fallback
}
