// Package render turns read models into text for a terminal, a pipe or a pull request.
package render

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Terminal writes text that came from people and models without letting it act on the screen.
type Terminal struct {
	io.Writer
	// Interactive is set on a real terminal, whose Width is then known.
	Interactive bool
	color       bool
	fd          int
}

// NewTerminal returns a Terminal for a file, which may well be a pipe.
func NewTerminal(file *os.File) *Terminal {
	fd := int(file.Fd())
	interactive := term.IsTerminal(fd) && os.Getenv("TERM") != "dumb"
	return &Terminal{Writer: file, Interactive: interactive, color: interactive && os.Getenv("NO_COLOR") == "", fd: fd}
}

// Width returns the columns of the screen, or 0 if there is none.
func (t *Terminal) Width() int {
	if !t.Interactive {
		return 0
	}
	width, _, _ := term.GetSize(t.fd)
	return width
}

// Styled is text that is safe to print as it is. Linef escapes everything else.
type Styled string

// Tone is a colour with a meaning.
type Tone string

// The tones, as SGR parameters.
const (
	Plain  Tone = ""
	Strong Tone = "1"
	Faint  Tone = "2"
	Bad    Tone = "31"
	Good   Tone = "32"
	Warn   Tone = "33"
	Accent Tone = "36"
)

// In returns text on one line, in a tone.
func (t *Terminal) In(tone Tone, text string) Styled {
	text = OneLine(text)
	if !t.color || tone == Plain || text == "" {
		return Styled(text)
	}
	return Styled("\x1b[" + string(tone) + "m" + text + "\x1b[0m")
}

// Sprintf formats one line. Its arguments are escaped, unless they are Styled.
func Sprintf(format string, args ...any) Styled {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = escaped{arg}
	}
	return Styled(fmt.Sprintf(format, safe...))
}

type escaped struct{ value any }

func (e escaped) Format(state fmt.State, verb rune) {
	text := fmt.Sprintf(fmt.FormatString(state, verb), e.value)
	if _, safe := e.value.(Styled); !safe {
		text = strings.Map(func(r rune) rune { return visible(r, ' ') }, text)
	}
	_, _ = io.WriteString(state, text)
}

// Linef prints one line, as Sprintf formats it.
func (t *Terminal) Linef(format string, args ...any) { fmt.Fprintln(t, Sprintf(format, args...)) }

// Fit prints a line, cut to the width of the screen.
func (t *Terminal) Fit(line Styled) { fmt.Fprintln(t, t.cut(line)) }

func (t *Terminal) cut(line Styled) string {
	if width := t.Width(); width > 1 {
		return ansi.Truncate(string(line), width-1, "…")
	}
	return string(line)
}

// Wrapped prints text after a prefix. What does not fit the screen goes on after an indent.
func (t *Terminal) Wrapped(prefix, indent Styled, text string) {
	t.wrapped(prefix, indent, Plain, text)
}

func (t *Terminal) wrapped(prefix, indent Styled, tone Tone, text string) {
	const narrowest = 20
	text = OneLine(text)
	room := func(before Styled) int { return t.Width() - 1 - ansi.StringWidth(string(before)) }
	for room(indent) >= narrowest && ansi.StringWidth(text) > room(prefix) {
		line := ""
		if room(prefix) >= narrowest {
			line, _, _ = strings.Cut(ansi.Wrap(fmt.Sprintf("%.*s", 2*t.Width(), text), room(prefix), ""), "\n")
		}
		fmt.Fprintln(t, prefix+t.In(tone, line))
		prefix = indent
		text = strings.TrimLeft(text[len(line):], " ")
	}
	fmt.Fprintln(t, strings.TrimRight(string(prefix+t.In(tone, text)), " "))
}

// Heading starts a section.
func (t *Terminal) Heading(text string) { t.Linef("\n%s", t.In(Strong, text)) }

// Block prints text of several lines, each after an indent.
func (t *Terminal) Block(indent, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\n")) {
		fmt.Fprintln(t, indent+Escape(strings.TrimRight(line, "\r\n")))
	}
}

// Patch prints a diff: coloured and escaped on a terminal, and byte for byte in a pipe.
func (t *Terminal) Patch(patch string) {
	if !t.Interactive {
		_, _ = io.WriteString(t, patch)
		return
	}
	tones := map[byte]Tone{'+': Good, '-': Bad, '@': Accent, 'd': Strong}
	for line := range strings.Lines(patch) {
		text := Escape(strings.TrimRight(line, "\r\n"))
		if t.color {
			text = "\x1b[" + string(tones[line[0]]) + "m" + text + "\x1b[0m"
		}
		fmt.Fprintln(t, text)
	}
}

// Table prints rows in columns. The last column may be cut to fit the screen.
func (t *Terminal) Table(indent string, rows [][]Styled) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(string(cell)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(string(cell))
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-ansi.StringWidth(string(cell))+2))
			}
		}
		t.Fit(Styled(indent + strings.TrimRight(line.String(), " ")))
	}
}

// Header returns the first row of a table.
func (t *Terminal) Header(names ...string) [][]Styled {
	row := make([]Styled, len(names))
	for i, name := range names {
		row[i] = t.In(Faint, name)
	}
	return [][]Styled{row}
}

// Escape replaces whatever could move the cursor, start an escape sequence or reorder the text.
// Line breaks and tabs stay.
func Escape(text string) string {
	return strings.Map(func(r rune) rune { return visible(r, r) }, text)
}

// OneLine is Escape with line breaks and tabs as spaces.
func OneLine(text string) string { return string(Sprintf("%s", text)) }

func visible(r, forSpace rune) rune {
	switch {
	case r == '\n' || r == '\t':
		return forSpace
	case r == '\r':
		return -1
	case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	default:
		return r
	}
}
