package events

import "strings"

// DefaultQueue is the --queue of an isolated goal that names none.
const DefaultQueue = "default"

const placePrefix = "dir-"

// FleetQueue returns the queue of the isolated goals with this host and --queue.
func FleetQueue(host HostKind, name string) string { return string(host) + "_" + name }

// SplitFleetQueue is the inverse of FleetQueue.
func SplitFleetQueue(queue string) (host HostKind, name string) {
	kind, name, _ := strings.Cut(queue, "_")
	return HostKind(kind), name
}

// Place returns the queue that stands for a directory on a machine.
func Place(machine, directory string) string {
	return placePrefix + string(DigestOf([]byte(machine + "\x00" + directory))[:16])
}

// IsPlace reports whether queue belongs to a directory, and so never to the fleet.
func IsPlace(queue string) bool { return strings.HasPrefix(queue, placePrefix) }
