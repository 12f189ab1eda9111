package workspace

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"loopx/workers/workspace/disk"
	"loopx/workers/workspace/gitstore"
)

// answers is a folder of what git has said, which spares asking again.
type answers string

// get returns what ask returned when the files that it depends on were last as they are now.
func (a answers) get(question string, files []string, ask func() ([]byte, error)) (string, error) {
	state := stateOfFiles(files)
	// The seal covers the answer too, so that a damaged file is no answer.
	seal := func(answer []byte) []byte {
		sum := gitstore.Hash(gitstore.Kind(state), answer)
		return sum[:]
	}
	file := filepath.Join(string(a), folderName(question))
	raw, _ := os.ReadFile(file)
	if n := len(gitstore.ID{}); len(raw) >= n && bytes.Equal(raw[:n], seal(raw[n:])) {
		return string(raw[n:]), nil
	}
	answer, err := ask()
	if err != nil {
		return "", err
	}
	os.Remove(file) // renaming over a file makes ext4 write it out first
	return string(answer), gitstore.WriteFile(file, append(seal(answer), answer...))
}

// stateOfFiles is a text that is the same again only if the files are.
func stateOfFiles(files []string) string {
	now := time.Now()
	var state []byte
	for _, file := range files {
		stamp := disk.StampAt(file)
		state = fmt.Appendln(state, file, stamp)
		if stamp.Mode != 0 && !stamp.Settled(now) {
			state = fmt.Appendln(state, now.UnixNano())
		}
	}
	return string(state)
}
