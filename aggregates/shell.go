package aggregates

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// MaxShellFrames bounds the shell parser's stack. A level of nesting takes about ten.
const MaxShellFrames = 10_000

// ErrDeepShell means that a shell line or script is past MaxShellFrames.
var ErrDeepShell = errors.New("it is nested too deeply: move a part of it into a script")

// CheckShellLine returns a SettingError for a line that no shell could parse. It reads Bash, which sh
// is on some machines.
func CheckShellLine(name, line string) error {
	if line == "" {
		return nil
	}
	if len(line) > maxText {
		return &SettingError{name, fmt.Sprintf("is over %d KiB: put it in a script", maxText>>10)}
	}
	if _, err := syntax.NewParser().Parse(ShallowReader(line), ""); err != nil {
		return &SettingError{name, fmt.Sprintf("is wrong: %q is not a valid shell line: %.200v", clip(line, 200), err)}
	}
	return nil
}

// ShallowReader ends a parse that has gone too deep. The shell parser has no limit of its own, and no process
// survives a stack overflow. It reads a kilobyte at a time, so its depth shows here.
func ShallowReader(text string) io.Reader { return shallowReader{strings.NewReader(text)} }

type shallowReader struct{ text *strings.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	const tooShortToMatter = 256
	if r.text.Size() > tooShortToMatter && runtime.Callers(MaxShellFrames, frame[:]) > 0 {
		return 0, ErrDeepShell
	}
	return r.text.Read(p)
}
