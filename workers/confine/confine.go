// Package confine decides what the commands of hosts and checks may read and write.
package confine

import "loopx/workers/proc"

// Policy is what a machine and a goal say about every command.
type Policy struct {
	// Home is LOOPX_HOME, and CacheDir the folder for runtimes.
	Home, CacheDir string
	// Getenv reads the caller's environment, which says where the home folder and the tools' caches are.
	Getenv func(name string) string
	// Hidden holds further files and folders that no command may read.
	Hidden []string
	// Allow holds the paths of --allow.
	Allow []string
}

// Place is a copy of a project. See workspace.Place.
type Place struct {
	Dir           string
	Top, Original string
	Shared        []string
	Ledger        string
}

// Host returns the jail of an agent that works in a copy.
func (p Policy) Host(place Place) proc.Jail { return proc.Jail{Ledger: place.Ledger, Hide: p.Hidden} }

// Check returns the jail of a check or a setup that runs in a copy.
func (p Policy) Check(place Place) proc.Jail { return proc.Jail{Ledger: place.Ledger, Hide: p.Hidden} }

// Directory returns the jail of a setup that runs in the person's own project.
func (p Policy) Directory(project string) proc.Jail { return proc.Jail{Hide: p.Hidden} }
