package replay

import (
	"loopx/events"
)

// An export is a tar file with these entries, in this order. It is not compressed, so reading it costs
// no more than its size, and a tree can be read where it lies.
const (
	// manifestEntry holds a Manifest as JSON.
	manifestEntry = "loopx-export.json"
	// eventsFolder holds runs of whole decisions. Each event is three MessagePack values: its type, its
	// queue and its stored bytes. A run is followed by the texts that it names, in blobsFolder.
	eventsFolder = "events/"
	blobsFolder  = "blobs/"
	// treesFolder holds packs and proofs.
	treesFolder = "trees/"
	// packsEntry, if there is one, lists the trees that the log names without a pack, each with its pack.
	packsEntry = "trees.json"
	// copiesEntry, if there is one, holds the Copies of snapshots, which only events of schema 1 name.
	copiesEntry = "copies.json"
	// checksumEntry holds the SHA-256 of all the bytes before its content.
	checksumEntry = "checksum"
)

const (
	formatName    = "loopx-export"
	formatVersion = 1
)

// Limits. docs/audit.md states them for users, with those of events, decisions and blobs.
const (
	maxExport   = 64 << 30
	maxManifest = 64 << 10
	maxList     = 64 << 20
)

// Manifest says what an export holds. Verification believes none of it.
type Manifest struct {
	Format        string `json:"format"`
	FormatVersion int    `json:"format_version"`
	GoalID        string `json:"goal_id"`
	// Version and Head are those of the last event.
	Version   uint64        `json:"version"`
	Head      events.Digest `json:"head"`
	WithTrees bool          `json:"with_trees"`
}
