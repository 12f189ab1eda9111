// Package suite works out which files decide a verdict without being the work: test files,
// fixtures, snapshots, runner configuration, and the scripts that the checks reach.
package suite

import "loopx/events"

// Scope says whose tests are meant.
type Scope struct {
	// Project is the project's absolute path, as commands may name it.
	Project string
	// Commands are the checks.
	Commands []events.Command
	// Except holds globs that a person has released. They are never put back.
	Except []string
	// KeepNew leaves the plain test files that only the code has. New configuration still goes.
	KeepNew bool
}
