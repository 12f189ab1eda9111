package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"loopx/events"
	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// setupRecord is what a copy remembers of the last setup that ran in it.
type setupRecord struct {
	// Key stands for the line, its inputs, and what the directory held where the setup wrote.
	Key string
	// Made holds the outermost paths outside the tree that the setup changed, and whether it left something there.
	Made map[string]bool
}

func (s setupRecord) encode() string {
	raw, _ := json.Marshal(s) // texts and booleans cannot fail
	return string(raw)
}

func decodeSetup(note string) (s setupRecord) {
	if json.Unmarshal([]byte(note), &s) != nil {
		return setupRecord{}
	}
	return s
}

func (s setupRecord) made(dir, name string) bool { return len(s.Made) > 0 && s.Made[dir+name] }

// dropIfTouched forgets the setup if what it made differs between two listings.
func (s *setupRecord) dropIfTouched(before, after *disk.Entry) {
	touched := false
	differs := func(file string, was, is *disk.Entry) bool {
		if isScratch(path.Base(file)) {
			return false
		}
		folders := was.Folder() && is.Folder() && was.Mode == is.Mode
		touched = touched || !folders && (was != nil || is != nil)
		return !touched
	}
	for file := range s.Made {
		was, is := before.Find(file), after.Find(file)
		if (was == nil || is == nil || is.Changed) && differs(file, was, is) {
			disk.Compare(file+"/", was, is, differs)
		}
	}
	if touched {
		*s = setupRecord{}
	}
}

// NeedsSetup reports whether the copy's dependencies were made for other inputs than its tree's.
// Prepared ends that.
func (c *Copy) NeedsSetup() bool { return c.needsSetup }

// planSetup forgets a setup that is no use now. differing are the files at which the tree and the directory differ.
func (c *Copy) planSetup(differing []string) {
	c.needsSetup = c.use.Setup != "" || c.use.SetupInput != nil && slices.ContainsFunc(differing, c.use.SetupInput)
	if !c.needsSetup || c.setup.Key == "" || c.setup.Key != c.setupKey() {
		c.setup = setupRecord{}
	}
}

// confirmSetup spares the setup if all that it made has come through the update.
func (c *Copy) confirmSetup() {
	for file, present := range c.setup.Made {
		if present != (c.start.Find(file) != nil) {
			c.setup.Key = ""
		}
	}
	c.needsSetup = c.needsSetup && c.setup.Key == ""
}

func (c *Copy) setupKey() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", c.use.Setup)
	// A setup that builds has every source for an input, or a check could pass on what it built before.
	if slices.ContainsFunc(slices.Collect(maps.Keys(c.setup.Made)), inOutput) {
		sum.Write(c.id[:])
	}
	c.wanted.Find(c.survey.prefix).Visit("", func(dir string, e *disk.Entry) bool {
		if c.use.SetupInput != nil && !e.Extra && e.GitMode() != 0 && c.use.SetupInput(dir+e.Name) {
			fmt.Fprintf(sum, "%q %s\n", dir+e.Name, e.ID)
		}
		return !e.Extra
	})
	add := func(_ string, e *disk.Entry) bool {
		if isScratch(e.Name) {
			return false
		}
		sum.Write(e.ID[:])
		return true
	}
	for _, file := range slices.Sorted(maps.Keys(c.setup.Made)) {
		if theirs := c.wanted.Find(file); theirs != nil && add("", theirs) {
			theirs.Visit("", add)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Prepared marks the copy as it now stands, after the setup, as the point where the turn's work begins.
func (c *Copy) Prepared(ctx context.Context) error {
	return c.trees.with(ctx, []events.Tree{c.tree}, func([]gitstore.ID) error {
		work, err := c.work(ctx, nil)
		if err != nil {
			return err
		}
		if c.bySetup == nil {
			c.bySetup = map[string]fileEdit{}
		}
		for _, edit := range work.edits {
			c.bySetup[edit.Path] = edit
		}
		c.noteMade()
		c.needsSetup = false
		c.start = c.left
		c.left = nil
		return disk.Settle(c.slot, c.start)
	})
}

// noteMade remembers what the setup has just done. Caches stay anyway, and the tree's files never do.
func (c *Copy) noteMade() {
	if c.setup.Made == nil {
		c.setup.Made = map[string]bool{}
	}
	disk.Compare("", c.start, c.left, func(file string, before, after *disk.Entry) bool {
		if wanted := c.wanted.Find(file); wanted != nil && !wanted.Extra {
			return true
		}
		parent := c.left.Find(path.Dir("/" + file))
		if after == nil || !stays(parent, after, false) && !isScratch(after.Name) {
			c.setup.Made[file] = after != nil
		}
		return false
	})
	c.setup.Key = c.setupKey()
}
