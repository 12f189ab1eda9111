package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/workers/workspace/gitstore"
)

// A journal is a file in the project's private folder. Its name says what the temporary files hold.
const (
	// journalStaging: nothing of the person's.
	journalStaging = "writeback-staging"
	// journalSwapping: each holds its swap's New, whole, or what that displaced.
	journalSwapping = "writeback-swapping"
)

// journal is a write-back under way. The exported fields are stored, so that another process can finish it.
type journal struct {
	Goal  string
	From  gitstore.ID
	Swaps []swap

	trees *Trees
}

// progress is how far a goal's write-backs from one base have got, while no event says so.
type progress struct {
	From gitstore.ID
	// Reached holds, by path, the work's version that was last merged into the directory.
	Reached map[string]gitstore.Node
}

func (r *Trees) progressFile(goalID string) string {
	return filepath.Join(r.state, "written", folderName(goalID))
}

// progressOf takes a record that a power cut has damaged for none, which at worst gives a conflict.
func (r *Trees) progressOf(goalID string, from gitstore.ID) progress {
	var stored progress
	raw, _ := os.ReadFile(r.progressFile(goalID))
	if msgpack.Unmarshal(raw, &stored) != nil || stored.From != from || stored.Reached == nil {
		return progress{from, map[string]gitstore.Node{}}
	}
	return stored
}

// forgetProgress is told of each tree that is kept. Once the base of the last write-back is made anew, as when the
// person reverts the work, a later write-back from that base is not the same one carried on.
func (r *Trees) forgetProgress(tree gitstore.ID) {
	if r.state != "" && len(r.progressOf(r.GoalID, tree).Reached) > 0 {
		os.Remove(r.progressFile(r.GoalID))
	}
}

func writeRecord[T any](file string, record T) error {
	raw, err := msgpack.Marshal(record)
	if err != nil {
		return err
	}
	return gitstore.WriteFile(file, raw)
}

func (j *journal) file(name string) string { return filepath.Join(j.trees.state, name) }

func (j *journal) swapper() swapper { return swapper{j.trees.Project, j.trees.store, j.trees.tell} }

// run makes all of the swaps or none. raced names a file that was saved since the plan was made.
func (j *journal) run(ctx context.Context) (raced string, err error) {
	if err := j.stage(ctx); err != nil {
		return "", errors.Join(err, j.clear())
	}
	raced, err = j.swapAll()
	undone, settleErr := j.settle()
	if raced == "" && len(undone) > 0 {
		raced = undone[0]
	}
	return raced, errors.Join(err, settleErr)
}

// stage writes every new file beside its place, so that a full disk shows before anything is changed.
func (j *journal) stage(ctx context.Context) error {
	if err := writeRecord(j.file(journalStaging), j); err != nil {
		return err
	}
	written := []string{j.file(journalStaging)}
	for _, s := range j.Swaps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := j.swapper().stage(s); err != nil {
			return s.failed(err)
		}
		if s.New.Mode.IsRegular() {
			written = append(written, filepath.Join(j.trees.Project, s.Temp))
		}
	}
	if err := gitstore.Flush(written); err != nil {
		return err
	}
	return os.Rename(j.file(journalStaging), j.file(journalSwapping))
}

func (j *journal) swapAll() (raced string, err error) {
	for i, s := range j.Swaps {
		err := j.swapper().turn(s, s.Seen, s.New)
		if err == nil {
			continue
		}
		for _, made := range slices.Backward(j.Swaps[:i]) {
			_ = j.swapper().turn(made, made.New, made.Seen) // one that was edited since stays, and settle records it
		}
		if errors.Is(err, errSaved) {
			return s.Path, nil
		}
		return "", s.failed(err)
	}
	return "", nil
}

// settle gives back whatever of the person's was displaced, records which swaps stand, and clears up.
func (j *journal) settle() (undone []string, err error) {
	record := j.trees.progressOf(j.Goal, j.From)
	for _, s := range j.Swaps {
		stands, err := j.swapper().settle(s)
		if err != nil {
			return nil, s.failed(err)
		}
		if stands {
			record.Reached[s.Path] = s.Work
		} else {
			undone = append(undone, s.Path)
		}
	}
	if err := writeRecord(j.trees.progressFile(j.Goal), record); err != nil {
		return nil, err
	}
	if err := os.Rename(j.file(journalSwapping), j.file(journalStaging)); err != nil {
		return nil, err
	}
	return undone, j.clear()
}

// clear removes the temporary files and the folders that were left empty, and makes the directory last.
func (j *journal) clear() error {
	var folders []string
	for _, s := range j.Swaps {
		if err := j.swapper().clear(s); err != nil {
			return s.failed(err)
		}
		for dir := path.Dir(s.Path); ; dir = path.Dir(dir) {
			folder := filepath.Join(j.trees.Project, dir)
			if isRealFolder(folder) {
				folders = append(folders, folder)
			}
			if dir == path.Dir(s.Temp) || dir == "." {
				break
			}
		}
	}
	if err := gitstore.Flush(folders); err != nil {
		return err
	}
	return os.RemoveAll(j.file(journalStaging))
}

// recoverJournal finishes with a write-back whose process died. The swaps that it made stay.
func (r *Trees) recoverJournal() error {
	for _, name := range []string{journalSwapping, journalStaging} {
		if err := r.recoverFrom(name); err != nil {
			return fmt.Errorf("clear up an interrupted write to %s: %w", r.Project, err)
		}
	}
	return nil
}

func (r *Trees) recoverFrom(name string) error {
	j := &journal{trees: r}
	raw, err := os.ReadFile(j.file(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case msgpack.Unmarshal(raw, j) != nil: // the power failed before it was flushed, and so before any swap
		return os.Remove(j.file(name))
	case name == journalStaging:
		return j.clear()
	}
	_, err = j.settle()
	return err
}
