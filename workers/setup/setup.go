// Package setup knows which files declare a project's dependencies, and what installs them.
package setup

// IsInput reports whether a change to a file, named from the project's top, may change the dependencies.
func IsInput(file string) bool { return false }

// Infer returns the shell line that installs what the files in dir declare, or "" if there is none.
// It changes no file that git tracks, so it is also safe in the person's own directory.
func Infer(dir string) string { return "" }
