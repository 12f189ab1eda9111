// Package hosts finds the adapter for a kind of host.
package hosts

import (
	"loopx/events"
	"loopx/workers/host"
	"loopx/workers/host/claude"
	"loopx/workers/host/codex"
	"loopx/workers/host/dsh"
	"loopx/workers/host/generic"
)

var adapters = map[events.HostKind]host.Adapter{
	events.HostDsh:     dsh.Adapter{},
	events.HostGeneric: generic.Adapter{},
	events.HostCodex:   codex.Adapter{},
	events.HostClaude:  claude.Adapter{},
}

// For returns the adapter for kind, or false if there is none.
func For(kind events.HostKind) (host.Adapter, bool) {
	adapter, known := adapters[kind]
	return adapter, known
}
