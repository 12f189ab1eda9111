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
	size, crlf, cr, lf int64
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
	e.cr += int64(bytes.Count(chunk, []byte("\r")))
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

// withLF stores a blob that has these endings with LF for each CRLF.
func (e endings) withLF(store gitstore.Store, id gitstore.ID) (gitstore.ID, error) {
	return rewrite(store, id, e.size-e.crlf, replacer{old: []byte("\r\n"), new: []byte("\n")})
}

// withCRLF stores a blob that has these endings with CRLF for each LF.
func (e endings) withCRLF(store gitstore.Store, id gitstore.ID) (gitstore.ID, error) {
	return rewrite(store, id, e.size+e.lf, replacer{old: []byte("\n"), new: []byte("\r\n")})
}

func rewrite(store gitstore.Store, id gitstore.ID, size int64, with replacer) (gitstore.ID, error) {
	content, _, err := store.Open(id)
	if err != nil {
		return id, err
	}
	id, err = store.WriteFrom(size, transform.NewReader(content, with))
	return id, errors.Join(err, content.Close())
}

// replacer replaces one line end by another in a stream.
type replacer struct {
	transform.NopResetter
	old, new []byte
}

func (r replacer) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		rest := src[read:]
		if !atEOF && len(rest) < len(r.old) {
			return written, read, transform.ErrShortSrc
		}
		in, out := rest[:1], rest[:1]
		if bytes.HasPrefix(rest, r.old) {
			in, out = r.old, r.new
		}
		if len(dst)-written < len(out) {
			return written, read, transform.ErrShortDst
		}
		written += copy(dst[written:], out)
		read += len(in)
	}
	return written, read, nil
}
