package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"loopx/aggregates/store"
	"loopx/bus"
	"loopx/events"
)

// The kinds of fault that only verification finds.
const (
	// LostBlob is a blob that is missing or damaged, and was not purged.
	LostBlob store.FaultKind = "blob"
	// LostHead means that no event has the hash that the log was said to reach.
	LostHead store.FaultKind = "head"
	// DamagedFile is an export that is not as it was written.
	DamagedFile store.FaultKind = "file"
)

// Report is the result of a verification.
type Report struct {
	GoalID string `json:"goal_id"`
	// Version and Head are those of the last event that is linked to the first.
	Version uint64        `json:"version"`
	Head    events.Digest `json:"head"`
	// Reaches is the version of the event that has the hash which was asked for.
	Reaches uint64 `json:"reaches,omitempty"`
	Turns   int    `json:"turns"`
	Debits  int    `json:"debits"`
	// Blobs counts the envelopes, diffs and outputs that events name, and Trees the packs and proofs found.
	Blobs int `json:"blobs"`
	Trees int `json:"trees"`
	// TreesLeftOut counts the trees of refused work that an export did not have to carry, and did not.
	TreesLeftOut int `json:"trees_left_out"`
	// TreesFreed is set if gc has freed the goal's trees, so that none was looked for.
	TreesFreed bool                `json:"trees_freed,omitempty"`
	Purged     []events.BlobPurged `json:"purged"`
	// Faults holds the first few of FaultCount, in the order of the log.
	Faults     []store.Fault `json:"faults"`
	FaultCount int           `json:"fault_count"`
	Warnings   []string      `json:"warnings,omitempty"`

	// unreadable is set by a fault that leaves in doubt what the log is, and not only what it says.
	unreadable bool
}

// Sound reports whether nothing is wrong.
func (r Report) Sound() bool { return r.FaultCount == 0 }

// Verification says what to check beyond the log itself.
type Verification struct {
	// Head is a hash, or the start of one, that some event must have.
	Head     string
	ParentOf ParentOf
}

const (
	faultsListed    = 20
	parallelFetches = 64
)

// verifier gathers what a pass over a log finds.
type verifier struct {
	Verification
	forest
	// head is how far the pass has come.
	head   *store.Head
	report Report
	// lastImport is the version of the last GoalImported. Earlier trees may have stayed behind.
	lastImport uint64

	mu sync.Mutex
	// unseen holds the blobs that were named and not found yet, and spoilt the ones found damaged.
	unseen map[events.Digest]Blob
	spoilt map[events.Digest]bool
}

func newVerifier(goalID string, options Verification) *verifier {
	return &verifier{
		Verification: options, head: store.Start(goalID), forest: newForest(),
		report: Report{GoalID: goalID, Purged: []events.BlobPurged{}, Faults: []store.Fault{}},
		unseen: map[events.Digest]Blob{}, spoilt: map[events.Digest]bool{},
	}
}

// take notes a step, and calls look for each text that it names.
func (v *verifier) take(step Step, look func(Blob)) {
	v.head = step.Head
	for _, fault := range step.Faults {
		v.fault(fault)
	}
	for _, e := range step.Events {
		if v.Head != "" && strings.HasPrefix(string(e.Hash), v.Head) {
			v.report.Reaches = e.Version
		}
		switch data := e.Data.(type) {
		case *events.BlobPurged:
			v.report.Purged = append(v.report.Purged, *data)
		case *events.GoalImported:
			v.lastImport = e.Version
		}
		for _, blob := range v.sift(e) {
			v.report.Blobs++
			look(blob)
		}
	}
}

func (v *verifier) faultf(kind store.FaultKind, version uint64, format string, args ...any) {
	v.fault(store.Fault{Kind: kind, Version: version, Message: fmt.Sprintf(format, args...)})
}

// fault keeps the faults that come first. Those that blame no event come last.
func (v *verifier) fault(fault store.Fault) {
	v.report.FaultCount++
	v.report.unreadable = v.report.unreadable || fault.Kind != store.BrokenRule && fault.Kind != LostBlob
	v.report.Faults = append(v.report.Faults, fault)
	slices.SortStableFunc(v.report.Faults, func(a, b store.Fault) int {
		return cmp.Compare(cmp.Or(a.Version, math.MaxUint64), cmp.Or(b.Version, math.MaxUint64))
	})
	v.report.Faults = v.report.Faults[:min(v.report.FaultCount, faultsListed)]
}

func (v *verifier) miss(blob Blob, isDamaged bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if earlier, known := v.unseen[blob.Digest]; !known || blob.Version < earlier.Version {
		v.unseen[blob.Digest] = blob
	}
	if isDamaged {
		v.spoilt[blob.Digest] = true
	}
}

// checkTrees looks for the packs of every tree. Those that the goal no longer needs may be absent
// if an import has come between, or if all is not set.
func (v *verifier) checkTrees(copies Copies, all bool, readStart func(events.Digest) ([]byte, error)) error {
	needed, rest := v.split(v.head.Goal)
	seen := trail{}
	look := func(trees []Blob, mayLack func(Blob) bool) error {
		return seen.follow(trees, func(pack Blob) ([]events.Digest, error) {
			start, err := readStart(pack.Digest)
			switch {
			case err == nil:
				v.report.Trees++
				return v.ParentOf(start), nil
			case errors.Is(err, bus.ErrNoBlob) && mayLack(pack):
				v.report.TreesLeftOut++
			case gone(err):
				v.miss(pack, errors.Is(err, bus.ErrBlobDamaged))
			default:
				return nil, err
			}
			return nil, nil
		})
	}
	if err := look(append(needed, copies.blobs()...), func(Blob) bool { return false }); err != nil {
		return err
	}
	return look(rest, func(pack Blob) bool { return !all || pack.Version < v.lastImport })
}

// conclude judges the blobs that were not found, now that all purges are known.
func (v *verifier) conclude() Report {
	for _, purge := range v.report.Purged {
		delete(v.unseen, purge.Digest)
	}
	for _, blob := range slices.SortedFunc(maps.Values(v.unseen), byVersion) {
		state, namer := "missing", fmt.Sprint("event ", blob.Version)
		if v.spoilt[blob.Digest] {
			state = "damaged"
		}
		if blob.Version == 0 {
			namer = "the copy of a judged tree"
		}
		v.faultf(LostBlob, blob.Version, "%s needs the %s in blob %s, which is %s", namer, blob.Kind,
			blob.Digest.Short(), state)
	}
	if v.Head != "" && v.report.Reaches == 0 {
		v.faultf(LostHead, 0, "no event has the hash %s: "+
			"the log was cut after event %d or rewritten, or the hash is another goal's", v.Head, v.head.Version)
	}
	return v.summary()
}

func (v *verifier) summary() Report {
	v.report.Version, v.report.Head = v.head.Version, v.head.Hash
	v.report.Turns, v.report.Debits = v.head.Counts.Turns, v.head.Ledger.Slots
	v.report.TreesFreed = v.head.Freed
	return v.report
}
