package workspace

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/transform"

	"loopx/workers/workspace/gitstore"
)

// endings describes a file's line ends.
type endings struct {
	size, crlf, lf int64
	// binary is git's guess, from a NUL near the start.
	binary bool
	last   byte
}

func (e *endings) Write(chunk []byte) (int, error) {
	const sniffed = 8000
	if len(chunk) == 0 {
		return 0, nil
	}
	if e.size < sniffed && bytes.IndexByte(chunk[:min(int64(len(chunk)), sniffed-e.size)], 0) >= 0 {
		e.binary = true
	}
	if e.last == '\r' && chunk[0] == '\n' {
		e.crlf++
	}
	e.crlf += int64(bytes.Count(chunk, []byte("\r\n")))
	e.lf += int64(bytes.Count(chunk, []byte("\n")))
	e.size += int64(len(chunk))
	e.last = chunk[len(chunk)-1]
	return len(chunk), nil
}

// endingsOf finds none in what is no regular file.
func endingsOf(store gitstore.Store, node gitstore.Node) (e endings, err error) {
	if !node.Mode.IsRegular() {
		return e, nil
	}
	content, _, err := store.Open(node.ID)
	if err != nil {
		return e, err
	}
	defer content.Close()
	_, err = io.Copy(&e, content)
	return e, err
}

// withCRLF stores a blob that has these endings with CRLF for each LF.
func (e endings) withCRLF(store gitstore.Store, id gitstore.ID) (gitstore.ID, error) {
	content, _, err := store.Open(id)
	if err != nil {
		return id, err
	}
	id, err = store.WriteFrom(e.size+e.lf, transform.NewReader(content, toCRLF{}))
	return id, errors.Join(err, content.Close())
}

// toCRLF puts CR before each LF in a stream.
type toCRLF struct{ transform.NopResetter }

func (toCRLF) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if len(dst)-written < len("\r\n") {
			return written, read, transform.ErrShortDst
		}
		if src[read] == '\n' {
			dst[written] = '\r'
			written++
		}
		dst[written] = src[read]
		written++
	}
	return written, read, nil
}
