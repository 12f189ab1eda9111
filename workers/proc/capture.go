package proc

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
)

// Capture is an io.Writer that keeps the start and the end of any amount of output, in memory
// proportional to its limit. It is safe for concurrent use.
type Capture struct {
	mu    sync.Mutex
	limit int
	head  []byte // the first half of the limit
	tail  []byte // what followed, or at least the last limit bytes of that
	total int64
}

// NewCapture returns a Capture that keeps up to limit bytes.
func NewCapture(limit int) *Capture { return &Capture{limit: max(limit, 0)} }

// Write never fails.
func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(len(p))
	room := min(c.limit/2-len(c.head), len(p))
	c.head = append(c.head, p[:room]...)
	c.tail = append(c.tail, last(p[room:], c.limit)...)
	if len(c.tail) > 2*c.limit {
		c.tail = append(c.tail[:0], last(c.tail, c.limit)...)
	}
	return len(p), nil
}

// Bytes returns what was written. Past the limit, a line that says how much was left out stands
// for the middle. The cuts fall between lines, or else between words, so that no half of a
// secret is left for redaction to miss.
func (c *Capture) Bytes() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total <= int64(c.limit) {
		return slices.Concat(c.head, c.tail)
	}
	head, tail := wholeStart(c.head), wholeEnd(last(c.tail, c.limit-len(c.head)))
	note := fmt.Appendf(nil, "[... %d bytes left out ...]\n", c.total-int64(len(head)+len(tail)))
	if len(head) > 0 && !bytes.HasSuffix(head, []byte("\n")) {
		note = slices.Insert(note, 0, '\n')
	}
	return slices.Concat(head, note, tail)
}

// breaks holds the bytes after which output may be cut, best first.
var breaks = []string{"\n", " \t\r", `"',;`}

func wholeStart(b []byte) []byte {
	for _, chars := range breaks {
		if i := bytes.LastIndexAny(b, chars); i >= 0 {
			return b[:i+1]
		}
	}
	return b
}

func wholeEnd(b []byte) []byte {
	for _, chars := range breaks {
		if i := bytes.IndexAny(b, chars); i >= 0 && i+1 < len(b) {
			return b[i+1:]
		}
	}
	return b
}

func last(b []byte, n int) []byte { return b[max(len(b)-n, 0):] }
