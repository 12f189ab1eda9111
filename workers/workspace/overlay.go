package workspace

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// overlay lists what a copy must hold: a tree, laid over the directory's extras.
// A folder in which the tree and the directory agree is shared with the survey, and costs nothing.
type overlay struct {
	store gitstore.Store
	// withheld are files of the directory's tree that count as extras.
	withheld []string
	// differing collects the files at which the tree and the directory differ.
	differing []string
}

// top returns the listing of the folder from which the project lies at prefix. theirs may be nil.
func (o *overlay) top(theirs *disk.Entry, prefix string, tree gitstore.ID) (*disk.Entry, error) {
	name, rest, above := strings.Cut(prefix, "/")
	if !above {
		project, err := o.folder("", theirs, tree)
		project.Extra = false
		return &project, err
	}
	inner, err := o.top(theirs.Child(name), rest, tree)
	if err != nil {
		return nil, err
	}
	folder := *theirs
	folder.Children = slices.Clone(theirs.Children)
	*folder.Child(name) = *inner
	return &folder, nil
}

func (o *overlay) folder(dir string, theirs *disk.Entry, tree gitstore.ID) (disk.Entry, error) {
	if !theirs.Folder() || !tree.IsZero() && (theirs.Large || theirs.Closed) {
		theirs = &disk.Entry{Stamp: disk.Stamp{Mode: unix.S_IFDIR | 0o755}}
	}
	if theirs.ID == tree {
		return *theirs, nil
	}
	ours, err := o.store.ReadTree(tree)
	if err != nil {
		return disk.Entry{}, err
	}
	folder := disk.Entry{Name: theirs.Name, Stamp: theirs.Stamp, Extra: tree.IsZero()}
	names := slices.Collect(maps.Keys(ours))
	for i := range theirs.Children {
		names = append(names, theirs.Children[i].Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		child, err := o.entry(dir+name, theirs.Child(name), ours[name])
		if err != nil {
			return disk.Entry{}, err
		}
		if child != nil {
			child.Name = name
			folder.Children = append(folder.Children, *child)
		}
	}
	return folder, nil
}

// entry returns what stands at one path, or nil.
func (o *overlay) entry(file string, theirs *disk.Entry, ours gitstore.Node) (*disk.Entry, error) {
	theirFile := theirs != nil && theirs.GitMode() != 0 && !theirs.Extra
	if theirFile && nodeOf(theirs) == ours || theirs != nil && !theirs.IsDir() && !theirFile && !ours.Exists() {
		same := *theirs
		return &same, nil
	}
	if theirFile && !ours.Exists() && slices.Contains(o.withheld, file) {
		extra := *theirs
		extra.Extra = true
		extra.Unignored = true
		return &extra, nil
	}
	ourFile := ours.Mode.IsRegular() || ours.Mode == gitstore.Symlink
	if theirFile || ourFile {
		o.differing = append(o.differing, file)
	}
	switch {
	case ourFile:
		return treeFile(theirs, ours), nil
	case ours.Mode == gitstore.Dir:
		folder, err := o.folder(file+"/", theirs, ours.ID)
		return &folder, err
	case !theirs.Folder():
		return nil, nil
	}
	folder, err := o.folder(file+"/", theirs, gitstore.ID{})
	if !theirs.Extra && !slices.ContainsFunc(folder.Children, func(e disk.Entry) bool { return e.Mode != 0 }) {
		return nil, err
	}
	return &folder, err
}

// treeFile lists a file that the directory does not hold. It is newer than anything built there.
func treeFile(theirs *disk.Entry, ours gitstore.Node) *disk.Entry {
	file := &disk.Entry{ID: ours.ID}
	file.Mode = uint32(ours.Mode.Canonical())
	file.Mtime = time.Now().UnixNano()
	if theirs != nil && theirs.GitMode() == file.GitMode() && theirs.Mode&0o400 != 0 {
		file.Mode = theirs.Mode
	}
	return file
}
