package runners

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Probe follows one run of a command.
type Probe struct {
	dir     string // where the command runs: absolute, with links resolved
	scratch string // a temporary folder for this run's helper files and results
	env     []string
	globs   []string
	runners []runner
	hooks   map[string]hook // by the variable that holds each
	output  lines
	began   time.Time       // by the clock that stamps files, which lags behind time.Now
	read    map[string]bool // the report files that a runner has read
}

// Attach prepares one run of a command in dir. globs name JUnit XML reports. The caller closes the probe.
func Attach(dir string, env, globs []string) (*Probe, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "loopx-tests-")
	if err != nil {
		return nil, fmt.Errorf("make a folder for test results: %w", err)
	}
	info, err := os.Stat(scratch)
	if err != nil {
		return nil, err
	}
	p := &Probe{dir: dir, scratch: scratch, env: slices.Clone(env), globs: globs}
	p.began = info.ModTime()
	p.read = map[string]bool{}
	for _, create := range append(slices.Clone(all), newResults) {
		r := create()
		if err := r.attach(p); err != nil {
			_ = p.Close()
			return nil, fmt.Errorf("prepare to read test results: %w", err)
		}
		p.runners = append(p.runners, r)
		if w, ok := r.(watcher); ok {
			p.output.watchers = append(p.output.watchers, w)
		}
	}
	return p, nil
}

// Env is the command's whole environment.
func (p *Probe) Env() []string { return p.env }

// Output returns the writer for both the command's stdout and its stderr, which passes them on to w. Call it once.
// A last line without a newline reaches w only when Report or Close is called.
func (p *Probe) Output(w io.Writer) io.Writer {
	p.output.to = w
	return &p.output
}

// Report gives the results, once the command has ended.
func (p *Probe) Report() (Report, error) {
	if err := p.output.flush(); err != nil {
		return Report{}, err
	}
	var whole Report
	for _, r := range p.runners {
		part, err := r.report(p)
		if err != nil {
			return Report{}, err
		}
		whole.Runners = append(whole.Runners, part.Runners...)
		whole.Tests = append(whole.Tests, part.Tests...)
	}
	slices.Sort(whole.Runners)
	return Report{Runners: slices.Compact(whole.Runners), Tests: tidy(whole.Tests)}, nil
}

// Close removes the scratch files.
func (p *Probe) Close() error {
	_ = p.output.flush() // Report returns this error to a caller that cares
	return os.RemoveAll(p.scratch)
}

func (p *Probe) getenv(name string) string {
	for _, entry := range slices.Backward(p.env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p *Probe) setenv(name, value string) {
	p.env = slices.DeleteFunc(p.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	p.env = append(p.env, name+"="+value)
}

// write puts an executable helper file in the scratch folder, and returns its path. name may hold folders.
func (p *Probe) write(name, content string) (string, error) {
	path := filepath.Join(p.scratch, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(content), 0o700)
}
