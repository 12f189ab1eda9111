package runners

import (
	"bytes"
	"io"
	"sync"
)

// maxLine is the length at which a line is passed on without waiting for its end.
const maxLine = 64 << 10

// lines shows a command's output to the watchers, a line at a time.
type lines struct {
	mu       sync.Mutex
	to       io.Writer
	watchers []watcher
	partial  []byte
}

func (l *lines) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out bytes.Buffer
	for piece := range bytes.Lines(data) {
		l.partial = append(l.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(l.partial) >= maxLine {
			out.WriteString(l.take())
		}
	}
	if _, err := out.WriteTo(l.to); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (l *lines) flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.partial) == 0 {
		return nil
	}
	_, err := io.WriteString(l.to, l.take())
	return err
}

func (l *lines) take() string {
	text := string(l.partial)
	l.partial = l.partial[:0]
	for _, w := range l.watchers {
		text = w.line(text)
	}
	return text
}
