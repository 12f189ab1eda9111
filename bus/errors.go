package bus

import (
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"loopx/bus/internal/home"
)

var (
	// ErrConflict means that another write came first. Nothing was stored: read again and decide again.
	ErrConflict = errors.New("another write came first")
	// ErrUncertain means that the write may or may not be stored: read again and look for it.
	ErrUncertain = errors.New("the bus did not confirm the write")
	// ErrForbidden means that the credentials' role may not do this.
	ErrForbidden = errors.New("not allowed with these credentials")
	// ErrClosed means that Close was called.
	ErrClosed = errors.New("the connection to the bus is closed")
	// ErrNoBlob means that the blob was never stored, or was purged.
	ErrNoBlob = errors.New("no such blob on the bus")
	// ErrBlobDamaged means that what is stored does not have the blob's digest.
	ErrBlobDamaged = errors.New("the stored blob does not match its digest")
	// ErrNoRecord means that the bucket has no record of that name.
	ErrNoRecord = errors.New("no such record")
	// ErrDamaged means that the store has lost or spoilt something, or is older than one that this machine has seen.
	ErrDamaged = home.ErrDamaged
	// ErrInsideTurn means that the embedded bus refused a process that a governed turn started.
	ErrInsideTurn = home.ErrInsideTurn
	// ErrRunning means that another server already serves the home.
	ErrRunning = home.ErrRunning

	errNoAnswer   = errors.New("no answer from the bus")
	errUnreadable = errors.New("unreadable answer from the bus")
)

// The server's error codes that change what happens next, and that the library does not name.
const (
	codeUnavailable     jetstream.ErrorCode = 10008
	codeNotLeader       jetstream.ErrorCode = 10009
	codeNoPeers         jetstream.ErrorCode = 10005
	codeNoSequence      jetstream.ErrorCode = 10043
	codeDeleteFailed    jetstream.ErrorCode = 10057
	codeStreamOffline   jetstream.ErrorCode = 10118
	codeBatchIncomplete jetstream.ErrorCode = 10176
	codeTooManyBatches  jetstream.ErrorCode = 10210
)

func hasCode(err error, codes ...jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode)
}

// Passing reports whether a restart or an election would explain err, so that it is worth trying again.
func Passing(err error) bool {
	return errors.Is(err, errNoAnswer) || errors.Is(err, nats.ErrNoResponders) ||
		hasCode(err, codeUnavailable, codeNotLeader, codeNoPeers, jetstream.JSErrCodeStreamNotFound, codeStreamOffline)
}
