package store

import (
	"fmt"
)

// FaultKind says which promise a log fails to keep.
type FaultKind string

// The kinds of fault that a fold finds.
const (
	// BrokenChain is a stray: a message that is not the next link.
	BrokenChain FaultKind = "chain"
	// BrokenRule is a void event: a link that no decision could have made.
	BrokenRule FaultKind = "rule"
)

// Fault is something that is wrong with a log.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Version is the event at fault, or the one that was due. It is absent if no event is to blame.
	Version uint64 `json:"version,omitempty"`
	// Sequence is that of the message that had no effect. It differs between buses, so reports leave it out.
	Sequence uint64 `json:"-" msgpack:"sequence"`
	Message  string `json:"message"`
}

// String gives the message, or what the other fields say if a head has not kept it.
func (f Fault) String() string {
	switch {
	case f.Message != "":
		return f.Message
	case f.Kind == BrokenRule:
		return fmt.Sprintf("event %d breaks a rule", f.Version)
	default:
		return fmt.Sprintf("the message at sequence %d is not the chain's next link", f.Sequence)
	}
}

func stray(sequence, due uint64, why string) Fault {
	fault := Fault{Kind: BrokenChain, Version: due, Sequence: sequence}
	fault.Message = fmt.Sprintf("where event %d is due, %s: %s", due, fault, why)
	return fault
}
