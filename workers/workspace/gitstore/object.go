package gitstore

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"

	"loopx/bus/room"
)

// maxBuffered is the size above which content is streamed.
const maxBuffered = 1 << 20

// ErrSize means that a reader gave more or fewer bytes than was said, as a file does that is being written.
var ErrSize = errors.New("the content changed size while it was read")

var compressors = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // fails only on a bad level
	return w
}}

// Write stores an object, whole or not at all. It replaces a damaged copy.
func (s Store) Write(kind Kind, content []byte) (ID, error) {
	id := Hash(kind, content)
	if s.Check(id) == nil {
		return id, nil
	}
	var packed bytes.Buffer
	if err := deflate(&packed, kind, int64(len(content)), bytes.NewReader(content)); err != nil {
		return id, err
	}
	// Folders and commits may use the reserve, so that work can be pulled on a full disk.
	if kind == Blob {
		if err := room.Check(s.Dir, int64(packed.Len())); err != nil {
			return id, err
		}
	}
	return id, WriteFile(s.path(id), packed.Bytes())
}

// WriteFrom stores a blob of exactly size bytes, without holding a large one in memory.
func (s Store) WriteFrom(size int64, r io.Reader) (ID, error) {
	if size > MaxObject {
		return ID{}, fmt.Errorf("the content is larger than %d MiB", MaxObject>>20)
	}
	r = io.LimitReader(r, size+1)
	if size > maxBuffered {
		return s.writeLarge(size, r)
	}
	content := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := content.ReadFrom(r); err != nil {
		return ID{}, err
	}
	if int64(content.Len()) != size {
		return ID{}, ErrSize
	}
	return s.Write(Blob, content.Bytes())
}

func (s Store) writeLarge(size int64, r io.Reader) (ID, error) {
	if err := room.Check(s.Dir, size); err != nil {
		return ID{}, err
	}
	file, err := createTemp(filepath.Join(s.Dir, "objects"))
	if err != nil {
		return ID{}, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	sum := newHash(Blob, size)
	if err := deflate(file, Blob, size, io.TeeReader(r, sum)); err != nil {
		return ID{}, err
	}
	if err := file.Close(); err != nil {
		return ID{}, err
	}
	id := ID(sum.Sum(nil))
	if s.Check(id) == nil {
		return id, nil // that copy may be on the disk already, and this one is not
	}
	if err := os.MkdirAll(filepath.Dir(s.path(id)), 0o700); err != nil {
		return ID{}, err
	}
	return id, os.Rename(file.Name(), s.path(id))
}

// Unpack stores the objects of a git pack of that size, if the disk has room.
func (s Store) Unpack(ctx context.Context, pack io.Reader, size int64) error {
	if err := room.Check(s.Dir, size); err != nil {
		return err
	}
	return s.Git().Unpack(ctx, pack)
}

func deflate(to io.Writer, kind Kind, size int64, content io.Reader) error {
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(to)
	if _, err := w.Write(header(kind, size)); err != nil {
		return err
	}
	n, err := io.Copy(w, content)
	if err != nil {
		return err
	}
	if n != size {
		return ErrSize
	}
	return w.Close()
}

func newHash(kind Kind, size int64) hash.Hash {
	sum := sha1.New()
	sum.Write(header(kind, size))
	return sum
}

// HashFrom returns the id of a blob of exactly size bytes, and stores nothing.
func HashFrom(size int64, r io.Reader) (ID, error) {
	sum := newHash(Blob, size)
	n, err := io.Copy(sum, io.LimitReader(r, size+1))
	if err != nil {
		return ID{}, err
	}
	if n != size {
		return ID{}, ErrSize
	}
	return ID(sum.Sum(nil)), nil
}

// Open streams a blob. In place of io.EOF, the reader gives ErrMissing if the content does not match the id.
func (s Store) Open(id ID) (r io.ReadCloser, size int64, err error) {
	if id.IsZero() {
		return io.NopCloser(strings.NewReader("")), 0, nil
	}
	o, err := s.openKind(Blob, id)
	if err != nil {
		return nil, 0, err
	}
	return o, o.size, nil
}

// Read returns an object's content, checked against its id and kind.
func (s Store) Read(kind Kind, id ID) ([]byte, error) {
	if id.IsZero() {
		return nil, nil
	}
	o, err := s.openKind(kind, id)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	content := bytes.NewBuffer(make([]byte, 0, o.size+bytes.MinRead))
	if _, err := content.ReadFrom(o); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Check reads an object through, and returns ErrMissing unless it is sound.
func (s Store) Check(id ID) error {
	o, err := s.open(id)
	if err != nil {
		return err
	}
	defer o.Close()
	_, err = io.Copy(io.Discard, o)
	return err
}

// Heal removes every damaged object, so that it is stored or fetched again. It reads the whole store.
func (s Store) Heal() error {
	names, err := fs.Glob(os.DirFS(s.Dir), "objects/??/*")
	if err != nil {
		return err
	}
	for _, name := range names {
		id, ok := idAt(name)
		if !ok {
			continue
		}
		if err := s.Check(id); err != nil && !errors.Is(err, ErrMissing) {
			return err
		}
	}
	return nil
}

func idAt(path string) (ID, bool) {
	id, err := ParseID(filepath.Base(filepath.Dir(path)) + filepath.Base(path))
	return id, err == nil
}

// inflater holds the buffers for reading one object.
type inflater struct {
	packed, plain *bufio.Reader
	zlib          io.ReadCloser
}

var inflaters = sync.Pool{New: func() any {
	return &inflater{packed: bufio.NewReaderSize(nil, 32<<10), plain: bufio.NewReaderSize(nil, 64)}
}}

func (f *inflater) reset(file io.Reader) (err error) {
	f.packed.Reset(file)
	if f.zlib == nil {
		f.zlib, err = zlib.NewReader(f.packed)
	} else {
		err = f.zlib.(zlib.Resetter).Reset(f.packed, nil)
	}
	if err != nil {
		f.zlib = nil
		return err
	}
	f.plain.Reset(f.zlib)
	return nil
}

// object is a stored object as it is read.
type object struct {
	store      Store
	id         ID
	kind       Kind
	size, read int64
	file       *os.File
	inflater   *inflater
	sum        hash.Hash
}

func (s Store) openKind(kind Kind, id ID) (*object, error) {
	o, err := s.open(id)
	if errors.Is(err, ErrMissing) {
		return nil, errors.Join(err, s.doubt())
	}
	if err != nil {
		return nil, err
	}
	if o.kind != kind {
		o.Close()
		return nil, fmt.Errorf("%w (object %s is not a %s)", ErrMissing, id, kind)
	}
	return o, nil
}

func (s Store) open(id ID) (*object, error) {
	file, err := os.Open(s.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w (object %s)", ErrMissing, id)
	}
	if err != nil {
		return nil, err
	}
	o := &object{store: s, id: id, file: file, inflater: inflaters.Get().(*inflater)}
	if err := o.readHeader(); err != nil {
		defer o.Close()
		return nil, o.failed(err)
	}
	return o, nil
}

func (o *object) readHeader() error {
	if err := o.inflater.reset(o.file); err != nil {
		return err
	}
	line, err := o.inflater.plain.ReadSlice(0)
	if err != nil {
		return err
	}
	kind, digits, _ := strings.Cut(string(line[:len(line)-1]), " ")
	size, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || size < 0 || size > MaxObject {
		return ErrSize
	}
	o.kind = Kind(kind)
	o.size = size
	o.sum = newHash(o.kind, size)
	return nil
}

func (o *object) Read(p []byte) (int, error) {
	if o.inflater == nil {
		return 0, fs.ErrClosed
	}
	n, err := o.inflater.plain.Read(p)
	o.sum.Write(p[:n])
	o.read += int64(n)
	switch {
	case o.read > o.size:
		return 0, o.failed(ErrSize)
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF) && ID(o.sum.Sum(nil)) == o.id:
		return n, io.EOF
	}
	return 0, o.failed(err)
}

// failed removes a damaged object, so that nobody, git included, takes it to be stored.
func (o *object) failed(cause error) error {
	if _, ok := errors.AsType[*fs.PathError](cause); ok {
		return cause // the file could not be read, which says nothing of its content
	}
	if err := o.store.doubt(); err != nil {
		return err
	}
	opened, _ := o.file.Stat()
	current, _ := os.Lstat(o.file.Name())
	if os.SameFile(opened, current) {
		os.Remove(o.file.Name())
	}
	return fmt.Errorf("%w (object %s is damaged or too large)", ErrMissing, o.id)
}

func (o *object) Close() error {
	if o.inflater != nil {
		inflaters.Put(o.inflater)
		o.inflater = nil
	}
	return o.file.Close()
}
