// Package privacy keeps secrets away from the commands that loopx runs, and out of what it stores.
package privacy

// Secret is a value that must not be stored, and the variable that it came from.
type Secret struct{ Name, Value string }
