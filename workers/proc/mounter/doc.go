// Package mounter is the first thing that runs in a jail's new namespaces on Linux: it makes the
// mounts, gives up the right to undo them, and becomes the command.
//
// It acts from init and imports little, so Go starts it ahead of the network and bus packages, whose
// start-up would take longer than the mounts.
package mounter
