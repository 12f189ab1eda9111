package workers

import (
	"sync"

	"golang.org/x/sys/unix"
)

// machineID is not the host name, which on a laptop changes with the network.
var machineID = sync.OnceValue(func() string {
	model, _ := unix.Sysctl("hw.model")
	return model
})
