package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
)

func (a *app) json() bool { return a.format == "json" }

// print writes a command's result: value as JSON, or else whatever text writes.
func (a *app) print(value any, text func()) error { return a.conclude(true, 0, value, text) }

// conclude is print for a result that may be bad news, which then ends the command with status.
func (a *app) conclude(ok bool, status exitStatus, value any, text func()) error {
	if !a.json() {
		text()
	} else if err := a.printJSON(ok, value); err != nil {
		return err
	}
	if !ok {
		return status
	}
	return nil
}

// printJSON writes value, which must encode as an object, with "ok" as its first key.
func (a *app) printJSON(ok bool, value any) error {
	var object, indented bytes.Buffer
	encoder := json.NewEncoder(&object)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	if err := json.Indent(&indented, fmt.Appendf(nil, `{"ok":%t,%s`, ok, object.Bytes()[1:]), "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(a.out)
	return err
}

func (a *app) logger() *slog.Logger {
	if a.json() {
		return slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, nil))
}
