package gitstore

import "golang.org/x/sys/unix"

// maxFlushedSingly is where flushing a whole file system, with other people's writes, becomes the cheaper way.
const maxFlushedSingly = 512

func flush(paths []string) error {
	if len(paths) <= maxFlushedSingly {
		return onEach(paths, unix.Fsync)
	}
	flushed := map[uint64]bool{}
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil || flushed[stat.Dev] {
			continue
		}
		flushed[stat.Dev] = true
		if err := onFile(path, unix.Syncfs); err != nil {
			return err
		}
	}
	return nil
}
