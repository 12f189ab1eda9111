package workers

import (
	"bytes"
	"os"
	"sync"
)

// machineIDs holds one id, which outlasts a change of host name.
// Containers often have no id, and go by their name.
var machineIDs = sync.OnceValue(func() []string {
	if id, _ := os.ReadFile("/etc/machine-id"); len(bytes.TrimSpace(id)) > 0 {
		return []string{string(bytes.TrimSpace(id))}
	}
	name, _ := os.Hostname()
	return []string{name}
})
