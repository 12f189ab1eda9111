package copygit

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// history is what a copy takes from the person's repository.
type history struct {
	Stamps stamps
	// Mirror is the folder of its objects, or "" if the copy has no history.
	Mirror string
	// Branch is the ref that HEAD names, or "" if it is detached.
	Branch string
	// Head and HeadTree are zero before the first commit.
	Head, HeadTree gitstore.ID
	// Time dates the starting commit. It follows from Head, so that a tree has the same commit in every copy.
	Time time.Time
	// Files go into the copy's .git as they are.
	Files    map[string]string
	Excludes string
	// Kept is an index of the entries of Head that the project's tree has no say in: those outside the project or the
	// sparse checkout, and submodules. Git is told to leave their files alone.
	Kept []byte
}

// source is the person's repository.
type source struct {
	git gitstore.Git
	// common differs from git.Dir in a linked worktree.
	common string
}

// findSource also watches the files that lead to the repository.
func findSource(top string, watched stamps) (source, bool) {
	dir := filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(disk.ReadText(dir, 0), "gitdir: "); ok {
		watched.watch(dir)
		dir = resolve(top, target)
	}
	watched.watch(filepath.Join(dir, "HEAD"), filepath.Join(dir, "commondir"))
	common := resolve(dir, disk.ReadText(filepath.Join(dir, "commondir"), 0))
	found := disk.StampAt(dir+"/HEAD").Mode != 0 && disk.StampAt(common+"/objects").Mode != 0
	return source{gitstore.Git{Dir: dir, WorkTree: top}, common}, found
}

// resolve follows a path that git wrote in a file.
func resolve(dir, line string) string {
	file := strings.TrimRight(line, "\r\n")
	if !filepath.IsAbs(file) {
		file = dir + "/" + file // not cleaned, since .. after a link leads elsewhere
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		return target
	}
	return filepath.Clean(file)
}

// watch notes what a history is read from. Git replaces a ref by renaming, which shows in the stamp of its folder.
func (s source) watch(watched stamps) {
	for _, dir := range []string{s.git.Dir, s.common} {
		for _, name := range []string{
			"packed-refs", "reftable", "shallow", "config", "config.worktree",
			"info/exclude", "info/sparse-checkout", "objects/pack", "objects/info/alternates",
		} {
			watched.watch(filepath.Join(dir, name))
		}
	}
	_ = filepath.WalkDir(resolve(s.common, "refs"), func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			watched.watch(dir)
		}
		return nil
	})
}

// readHistory notes in present the objects of HEAD. A repository that git cannot read, or that does not name its
// objects by SHA-1, has no history for the copy.
func (r repo) readHistory(ctx context.Context, present gitstore.Set) (history, error) {
	none := history{
		Stamps: stamps{},
		Branch: "refs/heads/main",
		Time:   time.Now(),
		Files:  map[string]string{"config": ownConfig + ownHooks},
	}
	if r.Original == "" {
		return none, nil
	}
	s, found := findSource(r.Original, none.Stamps)
	if !found {
		return none, nil
	}
	s.watch(none.Stamps)
	h, err := r.readSource(ctx, s, none, present)
	if gitstore.Refused(err) {
		clear(present)
		return none, nil
	}
	return h, err
}

func (r repo) readSource(ctx context.Context, s source, h history, present gitstore.Set) (history, error) {
	settings, err := s.settings(ctx, h.Stamps)
	if err != nil {
		return h, err
	}
	h.Files = map[string]string{"config": settings.forCopy()}
	excludesFile := settings.excludesFile(r.Original)
	h.Stamps.watch(excludesFile)
	h.Excludes = disk.ReadText(excludesFile, 0) + "\n" + disk.ReadText(s.common+"/info/exclude", 0) + "\n"
	h.Branch, err = s.git.Line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil && !gitstore.Refused(err) {
		return h, err
	}
	if settings.last("extensions.objectformat") == "sha256" {
		return h, nil
	}
	if err := h.readHead(ctx, s); err != nil {
		return h, err
	}
	if err := h.readRefs(ctx, s); err != nil {
		return h, err
	}
	if err := h.readFiles(ctx, s, r, present); err != nil {
		return h, err
	}
	// The objects come last, so that they include all that the refs named.
	h.Mirror, err = updateMirror(ctx, r.Cache, resolve(s.common, "objects"))
	return h, err
}

func (h *history) readHead(ctx context.Context, s source) error {
	line, err := s.git.Line(ctx,
		"rev-list", "--max-count=1", "--ignore-missing", "--no-commit-header", "--format=%H %T %ct", "HEAD", "--")
	fields := strings.Split(line, " ")
	if err != nil || len(fields) != 3 {
		return err
	}
	if h.Head, err = gitstore.ParseID(fields[0]); err != nil {
		return err
	}
	seconds, _ := strconv.ParseInt(fields[2], 10, 64) // a malformed date is none
	h.Time = time.Unix(seconds+1, 0)
	h.HeadTree, err = gitstore.ParseID(fields[1])
	return err
}

// readRefs leaves out the person's stash, which the agent would take for its own.
func (h *history) readRefs(ctx context.Context, s source) error {
	out, err := s.git.Run(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname) %(symref)",
		"refs/heads", "refs/tags", "refs/remotes", "refs/notes")
	if err != nil {
		return err
	}
	packed := []byte("# pack-refs with: sorted \n")
	for line := range strings.Lines(string(out)) {
		switch fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); {
		case len(fields) != 3:
			return fmt.Errorf("git for-each-ref printed %q", line)
		case fields[2] != "":
			h.Files[fields[1]] = "ref: " + fields[2] + "\n"
		default:
			packed = fmt.Appendf(packed, "%s %s\n", fields[0], fields[1])
		}
	}
	h.Files["packed-refs"] = string(packed)
	if shallow := disk.ReadText(filepath.Join(s.common, "shallow"), 0); shallow != "" {
		h.Files["shallow"] = shallow
	}
	return nil
}

// readFiles finds the entries that are kept, and has git ignore the untracked files outside the project.
func (h *history) readFiles(ctx context.Context, s source, r repo, present gitstore.Set) error {
	args := []string{"ls-files", "-z", "-t", "--cached"}
	if !r.covers("") {
		args = append(args, "--others", "--directory", "--exclude-standard")
	}
	out, err := s.git.Run(ctx, nil, args...)
	if err != nil {
		return err
	}
	sparse := map[string]bool{}
	untracked := map[string]bool{}
	for _, field := range gitstore.Fields(out) {
		tag, file, _ := strings.Cut(field, " ")
		if tag == "S" && disk.StampAt(filepath.Join(r.Original, file)) == (disk.Stamp{}) {
			sparse[file] = true
		}
		if !r.covers(file) && !strings.HasPrefix(r.Prefix, strings.TrimSuffix(file, "/")+"/") {
			untracked[file] = true
		}
	}
	committed, err := s.git.List(ctx, h.HeadTree)
	if err != nil {
		return err
	}
	present[h.HeadTree] = true
	var kept []entry
	for _, item := range committed {
		file, node := item.Path, item.To
		delete(untracked, file)
		present[node.ID] = true
		if node.Mode != gitstore.Dir && (!r.covers(file) || sparse[file] || node.Mode == gitstore.Opaque) {
			kept = append(kept, newEntry(file, node, nil))
		}
	}
	slices.SortFunc(kept, byPath)
	h.Kept = encodeIndex(kept, nil)
	h.Excludes += literalRules(slices.Sorted(maps.Keys(untracked)))
	return nil
}
