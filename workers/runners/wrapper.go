package runners

import (
	"fmt"
	"path/filepath"
	"strings"

	"loopx/workers/workspace/disk"
)

// recorder starts each script that wraps a test program. Its function record LABEL COMMAND... runs the command with its
// output in the file $log, and returns its status. A file, unlike a pipe, does not wait for a child that lives on.
// What a test starts does not see the results variable, so test programs among them are not recorded.
const recorder = `#!/bin/sh
record() {
	label=$1
	shift
	unset ` + resultsVariable + `
	log=$(mktemp "$index.XXXXXX") || exec "$@"
	printf '%s\t%s\n' "$log" "$label" >>"$index"
	"$@" >>"$log" 2>&1
	status=$?
	echo "$status" >"$log.status"
	return "$status"
}
`

// A recording is one run of a wrapped test program.
type recording struct {
	label string
	log   string
}

// wrap writes a script that may call record, and lists its recordings under the name of a runner.
func (p *Probe) wrap(runner, script string) (string, error) {
	index := filepath.Join(p.scratch, runner+".index")
	return p.write(runner+"-wrapper", fmt.Sprintf("%sindex=%s\n%s", recorder, shellWord(index), script))
}

// recordings gives a runner's recordings in the order in which they began.
func (p *Probe) recordings(runner string) ([]recording, error) {
	var list []recording
	err := readLines(filepath.Join(p.scratch, runner+".index"), func(text string) {
		log, label, _ := strings.Cut(strings.TrimSuffix(text, "\n"), "\t")
		list = append(list, recording{label: label, log: filepath.Join(p.scratch, filepath.Base(log))})
	})
	return list, err
}

// succeeded is false also for a program that was killed along with its wrapper.
func (r recording) succeeded() bool {
	return disk.ReadText(r.log+".status", 0) == "0\n"
}

// restore is a shell line that gives a variable the value that it has now.
func (p *Probe) restore(name string) string {
	if value := p.getenv(name); value != "" {
		return "export " + name + "=" + shellWord(value) + "\n"
	}
	return "unset " + name + "\n"
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// mentions says whether a file exists and holds a word.
func mentions(path, word string) bool {
	return strings.Contains(disk.ReadText(path, 0), word)
}

func hasFailure(tests []Test) bool {
	for _, test := range tests {
		if test.Status == Failed {
			return true
		}
	}
	return false
}
