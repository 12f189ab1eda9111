// Package mounter is the first thing that runs in a jail's new namespaces on Linux: it makes the
// mounts, gives up the right to undo them, and becomes the command.
//
// It acts from init, and must not import os or anything that does. Go then starts it ahead of
// nearly every other package, whose start-up would take several times as long as the mounts.
package mounter
