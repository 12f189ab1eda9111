package workers

import (
	"os/exec"
	"regexp"
	"sync"

	"golang.org/x/sys/unix"
)

// machineIDs holds the hardware's UUID, since a laptop's host name changes with the network. Then comes
// the model, by which goals of earlier releases know this machine.
var machineIDs = sync.OnceValue(func() []string {
	model, _ := unix.Sysctl("hw.model")
	platform, _ := exec.Command("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice").Output()
	if uuid := regexp.MustCompile(`"IOPlatformUUID" = "([^"]+)"`).FindSubmatch(platform); uuid != nil {
		return []string{string(uuid[1]), model}
	}
	return []string{model}
})
