package proc

import (
	"fmt"
	"strings"
)

// SandboxExec is the program of macOS that runs a command under a Seatbelt profile.
const SandboxExec = "/usr/bin/sandbox-exec"

// Profile returns the rules as a Seatbelt profile, in which the last line that matches holds.
// A closed folder's metadata stays readable, or no path through it would resolve.
func (r Rules) Profile() string {
	verdicts := map[Access][2]string{None: {"deny", "deny"}, Read: {"allow", "deny"}, Write: {"allow", "allow"}}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	var profile strings.Builder
	profile.WriteString("(version 1)\n(allow default)\n")
	for _, rule := range r.Ordered() {
		filter := `(subpath "` + quote.Replace(rule.Path) + `")`
		fmt.Fprintf(&profile, "(%s file-read-data %s)\n", verdicts[rule.Access][0], filter)
		fmt.Fprintf(&profile, "(%s file-write* %s)\n", verdicts[rule.Access][1], filter)
	}
	return profile.String()
}
