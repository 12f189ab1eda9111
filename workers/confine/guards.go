package confine

import "loopx/workers/proc"

// Guard is one thing that confinement promises, and whether this machine keeps it.
type Guard struct {
	Name   string `json:"name"`
	Holds  bool   `json:"holds"`
	Detail string `json:"detail"`
}

// Guards says which promises hold on this machine.
func Guards() []Guard {
	means := proc.SystemGuard()
	guard := func(name, promise string, holds bool, otherwise string) Guard {
		if holds {
			return Guard{Name: name, Holds: true, Detail: promise + " (" + string(means) + ")"}
		}
		return Guard{Name: name, Detail: otherwise}
	}
	some := means != proc.NoGuard
	const none = ": this system offers no user namespaces, Landlock or Seatbelt"
	return []Guard{
		guard("writes", "checks write only to their copy, temporary folders and caches", some,
			"checks can write wherever you can"+none),
		guard("secrets", "commands cannot read LOOPX_HOME or credential folders", some,
			"commands can read whatever you can"+none),
		guard("project", "commands cannot read or change your own directory", some,
			"commands can reach your own directory by its path"+none),
		guard("paths", "the project's absolute path leads to the copy", means == proc.Mounts,
			"the project's absolute path does not lead to the copy: that needs user namespaces"),
	}
}
