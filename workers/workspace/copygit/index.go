package copygit

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/gitstore"
)

// entry is an entry of a version 3 index, as gitformat-index(5) lays it out. Entries stay encoded, so that a large
// index is changed by moving bytes.
type entry []byte

const (
	modeAt  = 24
	idAt    = 40
	flagsAt = 60
	pathAt  = 62 // two bytes later in an extended entry

	extended     = 0x4000
	skipWorktree = 0x4000 // among the extended flags
	longPath     = 0xfff
)

// newEntry describes a file on disk. With no st, git is told not to look at the disk for it.
func newEntry(file string, node gitstore.Node, st *unix.Stat_t) entry {
	flags := uint16(min(len(file), longPath))
	if st == nil {
		flags |= extended
		st = &unix.Stat_t{}
	}
	e := make(entry, 0, pathAt+len(file)+10)
	for _, field := range [...]uint32{
		uint32(st.Ctim.Sec), uint32(st.Ctim.Nsec), uint32(st.Mtim.Sec), uint32(st.Mtim.Nsec),
		uint32(st.Dev), uint32(st.Ino), uint32(node.Mode.Canonical()), st.Uid, st.Gid, uint32(st.Size),
	} {
		e = binary.BigEndian.AppendUint32(e, field)
	}
	e = append(e, node.ID[:]...)
	e = binary.BigEndian.AppendUint16(e, flags)
	if flags&extended != 0 {
		e = binary.BigEndian.AppendUint16(e, skipWorktree)
	}
	e = append(e, file...)
	return e[:padded(len(e))]
}

// padded counts the one to eight zero bytes that end an entry.
func padded(size int) int { return (size + 8) &^ 7 }

func (e entry) skipped() bool       { return binary.BigEndian.Uint16(e[flagsAt:])&extended != 0 }
func (e entry) mode() gitstore.Mode { return gitstore.Mode(binary.BigEndian.Uint32(e[modeAt:])) }
func (e entry) id() gitstore.ID     { return gitstore.ID(e[idAt:flagsAt]) }

func (e entry) span() (start, end int) {
	start = pathAt
	if e.skipped() {
		start += 2
	}
	size := int(binary.BigEndian.Uint16(e[flagsAt:]) & longPath)
	if size == longPath {
		size = bytes.IndexByte(e[start:], 0)
	}
	return start, start + size
}

func (e entry) path() []byte {
	start, end := e.span()
	return e[start:end]
}

func byPath(a, b entry) int { return bytes.Compare(a.path(), b.path()) }

// search finds a path among sorted entries, or the place for it.
func search(entries []entry, file []byte) (int, bool) {
	return slices.BinarySearchFunc(entries, file, func(e entry, file []byte) int { return bytes.Compare(e.path(), file) })
}

// inTheWay reports whether one of the entries stands at a path, below it, or at a folder above it.
func inTheWay(entries []entry, file []byte) bool {
	folder := append(slices.Clip(file), '/')
	if i, _ := search(entries, folder); i < len(entries) && bytes.HasPrefix(entries[i].path(), folder) {
		return true
	}
	for end := len(file); end > 0; end = bytes.LastIndexByte(file[:end], '/') {
		if _, found := search(entries, file[:end]); found {
			return true
		}
	}
	return false
}

// merge joins two sorted lists.
func merge(a, b []entry) []entry {
	if len(b) == 0 {
		return a
	}
	all := make([]entry, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if byPath(a[0], b[0]) > 0 {
			a, b = b, a
		}
		all = append(all, a[0])
		a = a[1:]
	}
	return append(append(all, a...), b...)
}

// encodeIndex takes sorted entries, and the content of the cache tree extension.
func encodeIndex(entries []entry, cacheTree []byte) []byte {
	size := 40 + len(cacheTree)
	version := uint32(2) // some tools read no other
	for _, e := range entries {
		size += len(e)
		if e.skipped() {
			version = 3
		}
	}
	index := append(make([]byte, 0, size), "DIRC"...)
	index = binary.BigEndian.AppendUint32(index, version)
	index = binary.BigEndian.AppendUint32(index, uint32(len(entries)))
	for _, e := range entries {
		index = append(index, e...)
	}
	index = append(index, "TREE"...)
	index = binary.BigEndian.AppendUint32(index, uint32(len(cacheTree)))
	index = append(index, cacheTree...)
	sum := sha1.Sum(index)
	return append(index, sum[:]...)
}

// decodeIndex reads only what encodeIndex wrote.
func decodeIndex(index []byte) []entry {
	if len(index) == 0 {
		return nil
	}
	entries := make([]entry, binary.BigEndian.Uint32(index[8:]))
	rest := index[12:]
	for i := range entries {
		_, end := entry(rest).span()
		entries[i] = rest[:padded(end)]
		rest = rest[padded(end):]
	}
	return entries
}

// forest works out the trees that hold an index's entries.
type forest map[gitstore.ID][]byte

// add takes the entries of one folder, whose path is depth bytes long. It returns the folder's tree, and its part of
// the cache tree extension, which spares git reading the trees.
func (f forest) add(entries []entry, name []byte, depth int) (id gitstore.ID, cacheTree []byte) {
	tree := make([]byte, 0, 48*min(len(entries), 64))
	var subtrees []byte
	folders := 0
	for rest := entries; len(rest) > 0; {
		file := rest[0].path()
		child, _, nested := bytes.Cut(file[depth:], []byte("/"))
		node := gitstore.Node{Mode: rest[0].mode(), ID: rest[0].id()}
		count := 1
		if nested {
			folder := file[:depth+len(child)+1]
			for count < len(rest) && bytes.HasPrefix(rest[count].path(), folder) {
				count++
			}
			subtree, cached := f.add(rest[:count], child, len(folder))
			node = gitstore.Folder(subtree)
			subtrees = append(subtrees, cached...)
			folders++
		}
		tree = append(strconv.AppendUint(tree, uint64(node.Mode), 8), ' ')
		tree = append(append(tree, child...), 0)
		tree = append(tree, node.ID[:]...)
		rest = rest[count:]
	}
	id = gitstore.Hash(gitstore.Tree, tree)
	f[id] = tree
	return id, slices.Concat(fmt.Appendf(nil, "%s\x00%d %d\n", name, len(entries), folders), id[:], subtrees)
}
