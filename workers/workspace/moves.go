package workspace

import (
	"os"
	"path/filepath"
	"strings"
)

// movesFile lists where a project has been before, each path ended by a NUL.
const movesFile = "former-roots"

func (d *Directory) noteMove(oldRoot string) error {
	earlier, _ := os.ReadFile(filepath.Join(stateOf(d.home, oldRoot), movesFile)) // most have never moved
	own, _ := os.ReadFile(filepath.Join(d.state, movesFile))
	return os.WriteFile(filepath.Join(d.state, movesFile), []byte(oldRoot+"\x00"+string(earlier)+string(own)), 0o600)
}

// followMoves corrects a snapshot's paths of the repositories that have moved with the project.
func (d *Directory) followMoves(repos []repoState) {
	moves, _ := os.ReadFile(filepath.Join(d.state, movesFile))
	for oldRoot := range strings.FieldsFuncSeq(string(moves), func(r rune) bool { return r == 0 }) {
		follow := func(path string) string {
			if inside, moved := strings.CutPrefix(path+"/", oldRoot+"/"); moved {
				return filepath.Join(d.root, inside)
			}
			return path
		}
		for i := range repos {
			state := &repos[i]
			if state.Repo.exists() {
				continue
			}
			state.Repo = userRepo{follow(state.Repo.Top), follow(state.Repo.GitDir), follow(state.Repo.Common)}
			for j, hooks := range state.Hooks {
				state.Hooks[j] = follow(hooks)
			}
		}
	}
}
