package workspace

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// travelBlobs keeps blobs in memory, and counts how many are read.
type travelBlobs struct {
	mu    sync.Mutex
	all   map[events.Digest][]byte
	reads int
}

func newTravelBlobs() *travelBlobs { return &travelBlobs{all: map[events.Digest][]byte{}} }

func (b *travelBlobs) PutBlobFrom(_ context.Context, content *io.SectionReader) (events.Digest, error) {
	whole, err := io.ReadAll(content)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.all[events.DigestOf(whole)] = whole
	return events.DigestOf(whole), err
}

func (b *travelBlobs) ReadBlob(_ context.Context, digest events.Digest, read func(io.Reader, int64) error) error {
	b.mu.Lock()
	b.reads++
	whole, found := b.all[digest]
	b.mu.Unlock()
	if !found {
		return errors.New("no such blob")
	}
	return read(bytes.NewReader(whole), int64(len(whole)))
}

func travelMust[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// travelMachine returns a fleet's trees, with an empty cache.
func travelMachine(t testing.TB, blobs Blobs) *Trees {
	r := Open(Source{Home: t.TempDir(), GoalID: "g", Blobs: blobs, Travel: true})
	travelMust(0, r.store.Init())
	return r
}

// travelFiles adds files with random content to a tree.
func travelFiles(r *Trees, to events.Tree, names ...string) gitstore.ID {
	var edits []gitstore.Edit
	for _, name := range names {
		id := travelMust(r.store.Write(gitstore.Blob, []byte(strings.Repeat(rand.Text(), 40))))
		edits = append(edits, gitstore.Edit{Path: name, To: gitstore.Node{Mode: gitstore.File, ID: id}})
	}
	base, _ := gitstore.ParseID(to.ID)
	return travelMust(r.store.Apply(base, edits))
}

func travelUse(t testing.TB, r *Trees, tree events.Tree) error {
	lock, _, err := r.use(t.Context(), tree)
	if err != nil {
		return err
	}
	return lock.Close()
}

func TestFetchReadsOnlyTheBlobsThatAreNew(t *testing.T) {
	t.Parallel()
	blobs := newTravelBlobs()
	sender := travelMachine(t, blobs)
	reader := travelMachine(t, blobs)
	var tree events.Tree
	for _, name := range []string{"a/one", "a/two", "b/three"} {
		tree = travelMust(sender.keep(t.Context(), travelFiles(sender, tree, name), tree))
		blobs.reads = 0
		for _, r := range []*Trees{sender, reader, Open(reader.Source)} {
			travelMust(0, travelUse(t, r, tree))
		}
		if blobs.reads != 1 {
			t.Errorf("after %s, %d blobs were read", name, blobs.reads)
		}
	}
}

func TestFetchMendsWhatAPowerCutDamaged(t *testing.T) {
	t.Parallel()
	for _, size := range []int64{0, 20} {
		blobs := newTravelBlobs()
		r := travelMachine(t, blobs)
		id := travelFiles(r, events.Tree{}, "a/one", "two")
		// The cut came before the objects were synced, and spared the note.
		tree := travelMust(upload(t.Context(), r.store, blobs, id, events.Tree{}, "g"))
		travelMust(0, r.note(tree))
		for _, object := range travelMust(filepath.Glob(filepath.Join(r.store.Dir, "objects/??/*"))) {
			travelMust(0, os.Truncate(object, size))
		}
		if err := travelUse(t, r, tree); err != nil {
			t.Fatalf("cut to %d bytes: %v", size, err)
		}
		for _, object := range travelMust(r.store.Added(id, gitstore.ID{})) {
			if err := r.store.Check(object); err != nil {
				t.Errorf("cut to %d bytes: %v", size, err)
			}
		}
	}
}

func TestFetchRefusesAnUnsafeTreeEveryTime(t *testing.T) {
	t.Parallel()
	blobs := newTravelBlobs()
	sender := travelMachine(t, blobs)
	reader := travelMachine(t, blobs)
	safe := travelMust(sender.keep(t.Context(), travelFiles(sender, events.Tree{}, "a/one"), events.Tree{}))
	travelMust(0, travelUse(t, reader, safe))
	unsafe := travelMust(upload(t.Context(), sender.store, blobs, travelFiles(sender, safe, "a/.GIT/config"), safe, "g"))
	child := travelMust(upload(t.Context(), sender.store, blobs, travelFiles(sender, unsafe, "two"), unsafe, "g"))
	for _, tree := range []events.Tree{unsafe, unsafe, child} {
		if err := travelUse(t, reader, tree); err == nil || !strings.Contains(err.Error(), "is refused") {
			t.Errorf("got %v", err)
		}
	}
	misnamed := events.Tree{ID: travelFiles(sender, safe, "other").String(), Pack: safe.Pack}
	if err := travelUse(t, reader, misnamed); err == nil || !strings.Contains(err.Error(), "holds tree") {
		t.Errorf("another tree's pack: %v", err)
	}
}

func TestExportCarriesTheVeryTreeAndNamesItsSecrets(t *testing.T) {
	t.Parallel()
	var told string
	r := travelMachine(t, nil)
	r.Tell = func(text string) { told = text }
	tree := events.Tree{ID: travelFiles(r, events.Tree{}, "main.go", ".env").String()}
	blobs := newTravelBlobs()
	exported, proof, err := r.Export(t.Context(), tree, events.Tree{}, blobs, nil)
	if err != nil || exported.ID != tree.ID || proof != nil || !strings.HasSuffix(told, `secrets: ".env"`) {
		t.Fatalf("got %v, proof %q, %v; told %q", exported, proof, err, told)
	}
	travelMust(0, travelUse(t, travelMachine(t, blobs), exported))
}

func TestAProofTiesNoOtherTreeToASnapshot(t *testing.T) {
	t.Parallel()
	r := travelMachine(t, nil)
	view := travelMust(msgpack.Marshal(storedView{Tracked: []string{".env"}}))
	viewNode := gitstore.Node{Mode: gitstore.File, ID: travelMust(r.store.Write(gitstore.Blob, view))}
	blobs := newTravelBlobs()
	export := func(names ...string) (snapshot, exported events.Tree, proof []byte) {
		root := gitstore.Entries{"view": viewNode, "files": gitstore.Folder(travelFiles(r, events.Tree{}, names...))}
		snapshot = events.Tree{ID: travelMust(r.store.WriteTree(root)).String(), Snapshot: true}
		exported, proof, err := r.Export(t.Context(), snapshot, events.Tree{}, blobs, nil)
		travelMust(0, err)
		return snapshot, exported, proof
	}
	_, _, emptyProof := export(".env")
	snapshot, red, redProof := export(".env", "state")
	_, green, greenProof := export(".env", "state")
	// This proof leads from the green tree to the red snapshot, truthfully.
	_, bridge, err := r.prove(snapshot, travelMust(gitstore.ParseID(green.ID)))
	travelMust(0, err)

	elsewhere := travelMachine(t, blobs)
	leftOut, err := elsewhere.Confirm(t.Context(), snapshot, red, redProof)
	if err != nil || !slices.Equal(leftOut, []string{".env"}) {
		t.Errorf("the true copy lacks %q: %v", leftOut, err)
	}
	for _, proof := range [][]byte{redProof, greenProof, emptyProof, bridge} {
		_, err := elsewhere.Confirm(t.Context(), snapshot, green, proof)
		if err == nil || !strings.Contains(err.Error(), "is not a copy") {
			t.Errorf("another tree: %v", err)
		}
	}
}

// BenchmarkTravel works on a tree of 10,000 files of 1 kB.
func BenchmarkTravel(b *testing.B) {
	blobs := newTravelBlobs()
	r := travelMachine(b, blobs)
	var names []string
	for n := range 10_000 {
		names = append(names, fmt.Sprintf("%d/%d", n%100, n))
	}
	id := travelFiles(r, events.Tree{}, names...)
	tree := travelMust(r.keep(b.Context(), id, events.Tree{}))
	b.Run("first-upload", func(b *testing.B) {
		for b.Loop() {
			travelMust(upload(b.Context(), r.store, blobs, id, events.Tree{}, "g"))
		}
	})
	b.Run("first-fetch", func(b *testing.B) {
		for b.Loop() {
			travelMust(0, travelUse(b, travelMachine(b, blobs), tree))
		}
	})
	b.Run("fetch-again", func(b *testing.B) {
		for b.Loop() {
			travelMust(0, travelUse(b, Open(r.Source), tree))
		}
	})
}
