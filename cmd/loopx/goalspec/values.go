package goalspec

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"loopx/events"
)

// The types here implement pflag.Value. String returns what Set reads back. Those whose Set refuses ""
// have unset.

type textValue[T ~string] struct{ text *T }

func (v textValue[T]) Type() string   { return "string" }
func (v textValue[T]) String() string { return string(*v.text) }
func (v textValue[T]) Set(text string) error {
	*v.text = T(strings.TrimSpace(text))
	return nil
}

// pathValue makes a path absolute, since turns run elsewhere and later.
type pathValue struct {
	path *string
	dir  string
}

func (v pathValue) Type() string   { return "path" }
func (v pathValue) String() string { return *v.path }
func (v pathValue) Set(path string) (err error) {
	*v.path = path
	if path != "" && !filepath.IsAbs(path) {
		*v.path, err = filepath.Abs(filepath.Join(v.dir, path))
	}
	return err
}

// programValue is a path, or a bare name for PATH to find.
type programValue struct{ pathValue }

func (v programValue) Set(program string) error {
	*v.path = program
	if strings.Contains(program, "/") {
		return v.pathValue.Set(program)
	}
	return nil
}

type shellValue struct{ command *events.Command }

func (v shellValue) unset()         { v.command.Shell = "" }
func (v shellValue) Type() string   { return "line" }
func (v shellValue) String() string { return v.command.Shell }
func (v shellValue) Set(line string) error {
	*v.command = events.Command{Shell: strings.TrimSpace(line)}
	if v.command.IsZero() {
		return errors.New("the command is empty")
	}
	return nil
}

type commandValue struct{ command *events.Command }

func (v commandValue) unset()         { v.command.Argv = nil }
func (v commandValue) Type() string   { return "argv" }
func (v commandValue) String() string { return argvValue{&v.command.Argv}.String() }
func (v commandValue) Set(text string) error {
	*v.command = events.Command{}
	return argvValue{&v.command.Argv}.Set(text)
}

type argvValue struct{ argv *[]string }

func (v argvValue) unset()       { *v.argv = nil }
func (v argvValue) Type() string { return "argv" }
func (v argvValue) String() string {
	if len(*v.argv) == 0 {
		return ""
	}
	text, _ := json.Marshal(*v.argv) // strings always encode
	return string(text)
}

func (v argvValue) Set(text string) error {
	var argv []string
	err := json.Unmarshal([]byte(text), &argv)
	if err != nil || len(argv) == 0 || argv[0] == "" || strings.Contains(strings.Join(argv, ""), "\x00") {
		return errors.New("it must be a JSON array of strings that starts with a program, " +
			`such as '["go","test","./..."]'`)
	}
	*v.argv = argv
	return nil
}

type delayValue struct{ delay **events.Seconds }

func (v delayValue) unset()       { *v.delay = nil }
func (v delayValue) Type() string { return "seconds" }
func (v delayValue) String() string {
	if *v.delay == nil {
		return ""
	}
	return strconv.FormatFloat(float64(**v.delay), 'f', -1, 64)
}

func (v delayValue) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	delay, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("it must be a number of seconds, or a duration such as 500ms")
	}
	*v.delay = new(events.Seconds(delay.Seconds()))
	return nil
}
