package home

import (
	"os"
	"syscall"

	"loopx/bus/room"
)

const (
	// ballastFile holds space that is given up when something else has filled the disk. It has no content.
	ballastFile = "ballast"
	// ballastSize lets the server rewrite a block of 8 MiB that is half empty, which is how it frees the rest.
	ballastSize = 5 << 20
	// leastRoom is what even an event leaves free, for the server's own notes.
	leastRoom = 256 << 10
)

// CheckBulk fails if so many bytes would eat into the disk's reserve.
func (h Home) CheckBulk(bytes int64) error { return room.Check(h.dir, bytes) }

// CheckRoom fails if so many bytes do not fit even in the reserve and the ballast.
func (h Home) CheckRoom(bytes int64) error {
	if h.makeRoom(bytes) {
		return nil
	}
	return room.Full(h.root)
}

// makeRoom gives up the ballast if so many bytes do not fit beside it, and reports whether they fit now.
func (h Home) makeRoom(bytes int64) bool {
	if room.Has(h.dir, leastRoom+bytes) {
		return true
	}
	os.Remove(h.path(ballastFile))
	return room.Has(h.dir, leastRoom+bytes)
}

// KeepRoom gives up the ballast on a full disk, and lays it again once there is room to spare.
func (h Home) KeepRoom() {
	if !room.Has(h.dir, room.Reserve+2*ballastSize) {
		h.makeRoom(ballastSize)
		return
	}
	if info, err := os.Stat(h.path(ballastFile)); err == nil && info.Size() == ballastSize {
		return
	}
	file, err := os.OpenFile(h.path(ballastFile), os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return // the next command tries again
	}
	defer file.Close()
	if allocate(file, ballastSize) != nil {
		_, _ = file.Write(make([]byte, ballastSize))
	}
}
