package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/term"

	"loopx/cmd/loopx/render"
	"loopx/workers/host"
)

// The values of --format.
const (
	formatText = "text"
	formatJSON = "json"
)

// output writes results to stdout, which it embeds, and progress to stderr.
type output struct {
	*render.Terminal
	stderr *render.Terminal
	format string
}

func (o *output) json() bool { return o.format == formatJSON }

// print writes a command's result: value as JSON, or else whatever text writes.
func (o *output) print(value any, text func()) error { return o.conclude(true, 0, value, text) }

// conclude is print for a result that may be bad news, which then ends the command with status.
func (o *output) conclude(ok bool, status exitStatus, value any, text func()) error {
	if !o.json() {
		text()
	} else if err := o.printJSON(ok, value); err != nil {
		return err
	}
	if !ok {
		return status
	}
	return nil
}

// printJSON writes value, which must encode as an object, with "ok" as its first key.
func (o *output) printJSON(ok bool, value any) error {
	var object, indented bytes.Buffer
	encoder := json.NewEncoder(&object)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	withOK := fmt.Appendf(nil, `{"ok":%t,%s`, ok, object.Bytes()[1:])
	if err := json.Indent(&indented, withOK, "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(o.Terminal)
	return err
}

// step shows what a host is doing.
func (o *output) step(step host.Step) { o.stderr.Linef("%s", o.stderr.In(render.Faint, step.Text)) }

func (o *output) warn(text string) { o.stderr.Warnings([]string{text}) }

// confirm asks a person at a terminal. Anywhere else the answer is no.
func (o *output) confirm(ctx context.Context, question string) bool {
	if o.json() || !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprintf(o.stderr, "%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}

func (o *output) logger() *slog.Logger {
	if o.json() {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}
