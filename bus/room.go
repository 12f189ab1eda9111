package bus

import (
	"strings"

	"github.com/nats-io/nats.go"

	"loopx/bus/internal/home"
)

// smallWrite is the most that events may put into the disk's reserve at once.
const smallWrite = 256 << 10

// checkRoom refuses a write before it fills the embedded server's disk. A nil dialer has nothing to check.
func (d *embeddedDialer) checkRoom(msgs []*nats.Msg) error {
	if d == nil {
		return nil
	}
	size := int64((&write{msgs: msgs}).size())
	// A batch is on disk twice until it is committed.
	if size > smallWrite || strings.HasPrefix(msgs[0].Subject, blobPrefix) {
		return d.home.CheckBulk(2 * size)
	}
	return d.home.CheckRoom(2 * size)
}

// KeepRoom comes before Connect. On a full disk it gives up the space that the home's bus holds back, so that
// the bus can start and take events. With room to spare, it takes that space again.
func KeepRoom(dir string) {
	if h, err := home.At(dir); err == nil {
		h.KeepRoom()
	}
}
