package bus

import (
	"fmt"
	"slices"
)

// Flaw is one piece of damage.
type Flaw struct {
	Stream string `json:"stream"`
	// File is under the store's folder. It is empty for an external server.
	File string `json:"file,omitempty"`
	What string `json:"what"`

	// offset is where it begins, if File is a block.
	offset int
}

func (f Flaw) String() string {
	if f.File == "" {
		return f.Stream + ": " + f.What
	}
	return f.File + ": " + f.What
}

// Span is a run of the log's sequences.
type Span struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

func (s Span) String() string {
	if s.First == s.Last {
		return fmt.Sprint(s.First)
	}
	return fmt.Sprintf("%d to %d", s.First, s.Last)
}

// extend adds a sequence that follows all of spans.
func extend(spans []Span, sequence uint64) []Span {
	if n := len(spans); n > 0 && spans[n-1].Last+1 == sequence {
		spans[n-1].Last = sequence
		return spans
	}
	return append(spans, Span{sequence, sequence})
}

// Loss is what was wrong with a store, and what it lacks now that it has been mended.
type Loss struct {
	Flaws []Flaw `json:"damage"`
	// Kept is the folder that has the files as they were.
	Kept string `json:"kept,omitempty"`
	// Mended counts the records in which one flipped bit was put right.
	Mended int `json:"mended_records"`
	// Events are the log's sequences that are lost. Of an external server's, they include those.
	Events []Span `json:"lost_sequences"`
	// Records are the buckets that may have lost some.
	Records []Bucket `json:"damaged_buckets,omitempty"`

	// Goals has every id that the log or this machine knows.
	Goals []string `json:"-"`
	// Unseen has the goals whose last event, as this machine saw it, is not in the log.
	Unseen map[string]bool `json:"-"`
	// Witnessed is the sequence up to which this machine knows whose each event was.
	Witnessed uint64 `json:"-"`
}

// noLoss has lists that JSON shows as such.
func noLoss() Loss { return Loss{Flaws: []Flaw{}, Events: []Span{}, Unseen: map[string]bool{}} }

// Between reports whether any sequence from first to last is lost.
func (l Loss) Between(first, last uint64) bool {
	return slices.ContainsFunc(l.Events, func(s Span) bool { return s.First <= last && first <= s.Last })
}
