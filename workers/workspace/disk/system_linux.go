package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// clone leaves the work to io.Copy, whose copy_file_range shares blocks where the file system can.
func clone(*os.File, int, string) bool { return false }

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}

// mountID is never used twice since Linux 6.8. Older kernels give what they have.
func mountID(path string) string {
	var st unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID_UNIQUE, &st)
	return fmt.Sprint(st.Mnt_id, st.Dev_major, st.Dev_minor)
}
