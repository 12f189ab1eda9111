package bus

import "github.com/nats-io/nats.go"

// spareRoom is the disk space that writes leave free, so that the server can still start and be read.
const spareRoom = 8 << 20

// checkRoom refuses a write before it fills the embedded server's disk. A nil dialer has nothing to check.
func (d *embeddedDialer) checkRoom(msgs []*nats.Msg) error {
	if d == nil {
		return nil
	}
	// A batch is on disk twice until it is committed.
	return d.home.CheckRoom(spareRoom + 2*uint64((&write{msgs: msgs}).size()))
}
