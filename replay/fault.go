package replay

import (
	"fmt"

	"loopx/bus"
	"loopx/events"
)

// FaultKind says which promise a log or an export fails to keep.
type FaultKind string

// The kinds of fault.
const (
	// BrokenChain is a message that is not the next link.
	BrokenChain FaultKind = "chain"
	// BrokenRule is a link that no decision could have made.
	BrokenRule FaultKind = "rule"
	// LostBlob is a blob that is missing or damaged, and was not purged.
	LostBlob FaultKind = "blob"
	// LostHead means that no event has the hash that the log was said to reach.
	LostHead FaultKind = "head"
	// DamagedFile is an export that is not as it was written.
	DamagedFile FaultKind = "file"
)

// Fault is something that is wrong.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Version is the event at fault, or the one that was due. It is absent if no event is to blame.
	Version uint64 `json:"version,omitempty"`
	Message string `json:"message"`
}

func faultf(kind FaultKind, version uint64, format string, args ...any) Fault {
	return Fault{kind, version, fmt.Sprintf(format, args...)}
}

// strayFault explains a message that stands where the event with the due version should.
func strayFault(message bus.Message, due uint64, err error) Fault {
	e, unreadable := events.Decode(message.Body)
	if unreadable == nil && e.Version == due && due > 1 && message.Subject == (bus.Subject{GoalID: e.GoalID, Type: e.Type, Queue: e.Queue}) {
		// A change shows only in the next event, which holds the hash.
		return faultf(BrokenChain, due-1, "event %d is not the one that event %d was linked to, so one of them was changed or inserted (%v)", due-1, due, err)
	}
	return faultf(BrokenChain, due, "where event %d is due, %v", due, err)
}
