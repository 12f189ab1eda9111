package disk

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"loopx/bus/room"
	"loopx/workers/workspace/gitstore"
)

// sharedID stands for a link to the same path in the source.
var sharedID = gitstore.ID{1}

var errNotThere = errors.New("the source does not hold the file")

// make creates an empty folder, or a file which it lists in now. An extra that cannot be read is left out.
func (m *mirroring) make(ctx context.Context, at *handle, want, now *Entry) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := at.open(); err != nil {
		return err
	}
	if want.IsDir() && !want.Large {
		return unix.Mkdirat(at.fd, want.Name, 0o700)
	}
	err := m.fromSource(at, want)
	if errors.Is(err, errNotThere) {
		if want.Extra {
			return nil
		}
		err = m.fromStore(at, want)
	}
	if err != nil {
		return err
	}
	if want.Extra {
		m.copiedExtra.Store(true)
		if err := setMtime(at.fd, want.Name, want.Mtime); err != nil {
			return err
		}
	}
	var st unix.Stat_t
	if err := unix.Fstatat(at.fd, want.Name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	*now = Entry{Name: want.Name, Stamp: stampOf(&st), Count: 1, Bytes: st.Size, ID: want.ID, Extra: want.Extra}
	if want.Large {
		now.ID = sharedID
	}
	m.Written.Add(1)
	return nil
}

func (m *mirroring) fromSource(at *handle, want *Entry) error {
	path := m.Source + "/" + at.dir + want.Name
	switch {
	case want.Large:
		return unix.Symlinkat(path, at.fd, want.Name)
	case !want.Extra && (want.Inode == 0 || want.Racy || want.GitMode() == gitstore.Symlink):
		return errNotThere
	case want.GitMode() == gitstore.Symlink:
		target, err := os.Readlink(path)
		if err != nil {
			return errNotThere
		}
		return unix.Symlinkat(target, at.fd, want.Name)
	}
	from, _, err := Open(path)
	if Unreadable(err) {
		return errNotThere
	} else if err != nil {
		return err
	}
	defer from.Close()
	if clone(from, at.fd, want.Name) {
		err = setMtime(at.fd, want.Name, time.Now().UnixNano())
	} else {
		err = m.create(at, want, from, want.Size)
	}
	if err != nil || want.Extra {
		return err
	}
	if stamp, err := StampOf(from); err != nil || stamp == want.Stamp {
		return err
	}
	if err := at.remove(want.Name); err != nil {
		return err
	}
	return errNotThere
}

func (m *mirroring) fromStore(at *handle, want *Entry) error {
	if want.GitMode() == gitstore.Symlink {
		target, err := m.Store.Read(gitstore.Blob, want.ID)
		if err != nil {
			return err
		}
		return unix.Symlinkat(string(target), at.fd, want.Name)
	}
	content, size, err := m.Store.Open(want.ID)
	if err != nil {
		return err
	}
	defer content.Close()
	return m.create(at, want, content, size)
}

func (m *mirroring) create(at *handle, want *Entry, content io.Reader, size int64) error {
	if err := room.Check(m.Root, size); err != nil {
		return err
	}
	fd, err := openAt(at.fd, want.Name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), want.Name)
	if _, err := io.Copy(file, content); err != nil {
		file.Close()
		return err
	}
	return errors.Join(unix.Fchmod(fd, want.Mode&0o777), file.Close())
}

func setMtime(parent int, name string, mtime int64) error {
	when := unix.NsecToTimespec(mtime)
	return unix.UtimesNanoAt(parent, name, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
}
