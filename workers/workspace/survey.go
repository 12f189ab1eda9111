package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"sync"
	"time"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// An ignored folder that holds more than this is not copied.
var (
	maxCopiedBytes int64 = 5 << 30
	maxCopiedFiles int64 = 500_000
)

// survey is the person's top folder at one moment. It never changes.
type survey struct {
	layout
	// root is nil with no directory at hand. The project's files and folders in it have their ids, and are stored.
	root *disk.Entry
	// rules stands for all that told the project's files from the extras.
	rules string
	// nested are the folders below the top that hold a .git.
	nested []string
}

// tree returns the project's files.
func (s *survey) tree() gitstore.ID {
	if project := s.root.Find(s.prefix); project != nil {
		return project.ID
	}
	return gitstore.ID{}
}

// surveyLife is how long a survey stands for the directory, so that a quick turn needs only one.
const surveyLife = 5 * time.Second

// surveys shares one survey among the copies of a turn.
type surveys struct {
	mu   sync.Mutex
	last *survey
	// taken is when last was finished, or zero once it is forgotten.
	taken time.Time
	told  sync.Map
}

// Forget says that the directory may have changed, so that the next copy looks at it again.
func (r *Trees) Forget() {
	r.surveys.mu.Lock()
	defer r.surveys.mu.Unlock()
	r.surveys.taken = time.Time{}
}

// survey returns the directory as it was seen a moment ago. The caller has the store in use.
func (r *Trees) survey(ctx context.Context) (*survey, error) {
	r.surveys.mu.Lock()
	defer r.surveys.mu.Unlock()
	if time.Since(r.surveys.taken) < surveyLife {
		return r.surveys.last, nil
	}
	s, err := r.surveyAfter(ctx, r.surveys.last)
	if errors.Is(err, gitstore.ErrMissing) {
		s, err = r.surveyAfter(ctx, r.surveys.last) // the damaged objects are gone now, and are stored again
	}
	if err != nil {
		return nil, err
	}
	r.surveys.last = s
	r.surveys.taken = time.Now()
	return s, nil
}

// surveyAfter reads only what has changed since the last survey, by this process or any other.
func (r *Trees) surveyAfter(ctx context.Context, last *survey) (*survey, error) {
	l, err := r.layout(ctx)
	if err != nil || l.top == "" {
		return &survey{layout: l}, err
	}
	file := filepath.Join(r.state, "listing")
	if last == nil {
		record := disk.Load(file)
		last = &survey{layout: l, root: record.Root, rules: record.Note}
	}
	v := l.view(ctx, l.top)
	progress := r.progress("Reading the project")
	defer progress.stop()
	s := &survey{layout: l}
	s.root, err = v.walker().Walk(ctx, l.top, last.root)
	if err != nil {
		return nil, err
	}
	if project := s.root.Find(l.prefix); !project.Folder() || project.Closed {
		return nil, fmt.Errorf("read %s: %w", r.Project, fs.ErrPermission)
	}
	if err := s.findRules(ctx); err != nil {
		return nil, err
	}
	sorter := sorter{view: v, store: r.store, stored: r.store.Sound(last.storedTree()), done: &progress.files}
	sorter.all = !sorter.stored || s.rules != last.rules
	if !sorter.all && !s.root.Changed {
		return s, nil
	}
	if err := sorter.sort(ctx, s.root); err != nil {
		return nil, err
	}
	if _, err := r.store.Root(s.tree()); err != nil {
		return nil, err
	}
	if err := r.store.Secure(s.storedTree(), last.storedTree()); err != nil {
		return nil, err
	}
	return s, disk.Record{Root: s.root, Note: s.rules}.Save(file)
}

// storedTree is tree as the store names it.
func (s *survey) storedTree() gitstore.ID {
	if s.root != nil && s.tree().IsZero() {
		return emptyTree
	}
	return s.tree()
}

var emptyTree = gitstore.Hash(gitstore.Tree, nil)

func (v *view) walker() disk.Walker {
	skip := map[string][]string{}
	for _, file := range v.skip {
		dir, name := path.Split(file)
		skip[dir] = append(skip[dir], name)
	}
	return disk.Walker{Skip: skip, Prune: v.barren, MaxCount: maxCopiedFiles, MaxBytes: maxCopiedBytes}
}

// findRules sets rules and nested.
func (s *survey) findRules(ctx context.Context) error {
	state := fmt.Appendf(nil, "%q %q %q\n", s.top, s.prefix, s.include)
	var files []string
	s.root.Visit("", func(dir string, e *disk.Entry) bool {
		switch e.Name {
		case ".gitignore":
			files = append(files, s.top+"/"+dir+e.Name)
		case disk.Git:
			if user, ok := repoAt(filepath.Join(s.top, dir)); ok {
				files = append(files, user.index(), user.excludeFile())
				if dir != "" {
					s.nested = append(s.nested, dir[:len(dir)-1])
				}
			}
		}
		return true
	})
	if user, ok := repoAt(s.top); ok {
		excludes, err := user.excludes(ctx, s.answers)
		if err != nil {
			return err
		}
		state = append(state, excludes...)
	}
	s.rules = folderName(string(state) + stateOfFiles(files))
	return nil
}
