package workspace

import (
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"loopx/events"
	"loopx/workers/workspace/gitstore"
)

// snapshot is a directory at one moment. It is stored as a tree of four entries.
type snapshot struct {
	id gitstore.ID
	// files holds the project's files and the small ignored ones. The view tells them apart.
	files gitstore.ID
	// git holds hooks and configuration.
	git    gitstore.ID
	view   *view
	viewID gitstore.ID
}

func (s *snapshot) tree() events.Tree { return events.Tree{ID: s.id.String()} }

// skip adds those of the absolute paths that lie in the project.
func (v *view) skip(root string, paths []string) {
	for _, path := range paths {
		inside, ok := strings.CutPrefix(resolve(root, path), root+"/")
		if ok && !slices.Contains(v.Skip, inside) {
			v.Skip = append(v.Skip, inside)
		}
	}
}

func readRecord[T any](store gitstore.Store, id gitstore.ID, record *T) error {
	raw, err := store.Read(gitstore.Blob, id)
	if err != nil {
		return err
	}
	return msgpack.Unmarshal(raw, record)
}
