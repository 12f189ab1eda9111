package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

const notesFolder = "fetched"

// soundTrees holds the trees that this process has verified. It is not kept on disk, where a power cut could
// spare it and lose the objects that it vouches for.
type soundTrees struct {
	mu   sync.Mutex
	all  map[events.Tree]bool
	last events.Tree
}

// like returns the tree itself if it is sound, or else the last that was found to be.
func (s *soundTrees) like(tree events.Tree) events.Tree {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all[tree] {
		return tree
	}
	return s.last
}

func (s *soundTrees) add(tree events.Tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all == nil {
		s.all = map[events.Tree]bool{}
	}
	s.all[tree] = true
	s.last = tree
}

// fetch makes sure that the store holds all of a tree, and that the tree is safe to write out.
// A process walks its first tree whole, and of each later one only what is new.
func (r *Trees) fetch(ctx context.Context, tree events.Tree) (gitstore.ID, error) {
	id, err := gitstore.ParseID(tree.ID)
	if err != nil {
		return id, err
	}
	if tree.Pack == "" {
		return id, fmt.Errorf("%w: tree %s was never uploaded", ErrNoSnapshot, id)
	}
	sound := r.sound.like(tree)
	soundID, _ := gitstore.ParseID(sound.ID) // zero if there is none
	if !r.store.Has(soundID) || !r.noted(sound.Pack) {
		soundID = gitstore.ID{} // it has been collected since
	} else if sound == tree {
		return id, nil
	}
	if err := healAfterBoot(r.store); err != nil {
		return id, err
	}
	if err := r.download(ctx, tree, r.noted); err != nil {
		return id, err
	}
	err = verify(r.store, id, soundID)
	if errors.Is(err, gitstore.ErrMissing) {
		err = r.mend(ctx, tree, id)
	}
	if err != nil {
		return id, err
	}
	r.sound.add(tree)
	return id, nil
}

// mend is for a store that has lost objects which its notes say it has.
func (r *Trees) mend(ctx context.Context, tree events.Tree, id gitstore.ID) error {
	if err := r.store.Heal(); err != nil {
		return err
	}
	if err := r.download(ctx, tree, func(events.Digest) bool { return false }); err != nil {
		return err
	}
	err := verify(r.store, id, gitstore.ID{})
	if errors.Is(err, gitstore.ErrMissing) {
		return fmt.Errorf("blob %s does not hold all of its tree: %w", tree.Pack, err)
	}
	return err
}

// note is a file that says the store holds a blob's tree.
func (r *Trees) note(digest events.Digest) string {
	return filepath.Join(r.store.Dir, notesFolder, folderName(string(digest)))
}

func (r *Trees) noted(digest events.Digest) bool {
	_, err := os.Stat(r.note(digest))
	return err == nil
}

// download unpacks a tree's chain of blobs, as far back as one that the store has.
func (r *Trees) download(ctx context.Context, tree events.Tree, has func(events.Digest) bool) error {
	var fetched []events.Digest
	for digest := tree.Pack; digest != "" && !has(digest); {
		header, err := unpack(ctx, r.store, r.Blobs, digest)
		if err != nil {
			return err
		}
		if digest == tree.Pack && header.tree != tree.ID {
			return fmt.Errorf("blob %s holds tree %q, not %s", digest, header.tree, tree.ID)
		}
		fetched = append(fetched, digest)
		digest = header.parent
	}
	for _, digest := range slices.Backward(fetched) {
		if err := gitstore.WriteFile(r.note(digest), nil); err != nil {
			return err
		}
	}
	return nil
}

// healAfterBoot reads the whole store once after each start of the machine. A power cut can leave an object
// half written, which only reading it shows.
func healAfterBoot(store gitstore.Store) error {
	mark := filepath.Join(store.Dir, notesFolder, "boot")
	healed, err := os.ReadFile(mark)
	switch {
	case errors.Is(err, fs.ErrNotExist): // the store is new
	case err != nil:
		return err
	case string(healed) == bootID():
		return nil
	default:
		if err := store.Heal(); err != nil {
			return err
		}
	}
	return gitstore.WriteFile(mark, []byte(bootID()))
}

// bootID is empty where the system does not tell it.
var bootID = sync.OnceValue(func() string {
	if runtime.GOOS == "darwin" {
		id, _ := exec.CommandContext(context.Background(), "/usr/sbin/sysctl", "-n", "kern.bootsessionuuid").Output()
		return string(id)
	}
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
})
