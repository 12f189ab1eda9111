package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// clone makes a file that shares the blocks of another, if the file system can.
func clone(from *os.File, parent int, name string) bool {
	return unix.Fclonefileat(int(from.Fd()), parent, name, 0) == nil
}

func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func mountID(path string) string {
	var st unix.Stat_t
	_ = unix.Stat(path, &st)
	return fmt.Sprint(st.Dev)
}
