package bus

import (
	"crypto/rand"
	"strconv"
	"time"
)

// A logID names a log. One that is salvaged or restored gets a successor: the same family, and a later generation.
type logID string

// familyLength is that of rand.Text. The first generation has nothing after it.
const familyLength = 26

func newLogID() logID { return logID(rand.Text()[:familyLength]) }

func (id logID) family() string { return string(id[:min(len(id), familyLength)]) }

func (id logID) generation() int64 {
	generation, _ := strconv.ParseInt(string(id[len(id.family()):]), 10, 64)
	return generation
}

// successor numbers generations by the clock, so that a log restored from an old backup still follows all others.
func (id logID) successor() logID {
	if id == "" {
		return newLogID()
	}
	return logID(id.family() + strconv.FormatInt(max(time.Now().UnixMilli(), id.generation()+1), 10))
}

func (id logID) succeeds(earlier logID) bool {
	return id.family() == earlier.family() && id.generation() > earlier.generation()
}

// Family is the part of ID that stays when the log is salvaged or restored.
func (b *Bus) Family() string { return logID(b.ID()).family() }
