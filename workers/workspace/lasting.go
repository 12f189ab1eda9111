package workspace

import "github.com/bmatcuk/doublestar/v4"

// passing matches what this package keeps in the home only to save time, or to finish what a process has begun.
// Beside objects from another moment, it would vouch for some that are not there.
const passing = "{" + poolsFolder + "," + cachesFolder + ",directories/*/{" + pinsFolder +
	",listing,answers,lock,git.lock," + journalStaging + "," + journalSwapping + ",git/sound,git/fetched}}"

// Passing reports whether a backup leaves out the file or folder at a path under the home.
func Passing(path string) bool { return doublestar.MatchUnvalidated(passing, path) }
