package backup

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 20 * time.Millisecond

// homeLock is on the folder itself, since a full disk has no room for a file.
func homeLock(home string) *flock.Flock { return flock.New(home, flock.SetFlag(os.O_RDONLY)) }

// Exclude waits for the home's backups and restores to finish, and holds off others until it is closed.
// It is for whatever deletes files that the log of a moment ago still needs.
func Exclude(ctx context.Context, home string) (io.Closer, error) {
	lock := homeLock(home)
	_, err := lock.TryLockContext(ctx, lockPoll)
	return lock, err
}
