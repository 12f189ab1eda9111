package workspace

import (
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"
)

// projectsFolder, in the home, has a folder for each project.
const projectsFolder = "directories"

// HasProjects reports whether a home keeps any project's trees.
func HasProjects(home string) bool { return len(foldersIn(filepath.Join(home, projectsFolder))) > 0 }

// passing matches what this package keeps in the home only to save time, or to finish what a process has begun.
// Beside objects from another moment, it would vouch for some that are not there.
const passing = "{" + poolsFolder + "," + cachesFolder + "," + projectsFolder + "/*/{" + pinsFolder +
	",listing,answers,lock,git.lock," + journalStaging + "," + journalSwapping + ",git/sound,git/fetched}}"

// Passing reports whether a backup leaves out the file or folder at a path under the home.
func Passing(path string) bool { return doublestar.MatchUnvalidated(passing, path) }
