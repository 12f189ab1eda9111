package proc

import (
	"os/exec"
	"sync"
)

// seatbeltWorks is false where loopx itself runs under a profile, since profiles do not nest.
var seatbeltWorks = sync.OnceValue(func() bool {
	return exec.Command(SandboxExec, "-p", Rules{{Path: "/", Access: Read}}.Profile(), "/usr/bin/true").Run() == nil
})

// SystemGuard returns the means by which this system keeps a jail's rules.
func SystemGuard() Guard {
	if seatbeltWorks() {
		return Seatbelt
	}
	return NoGuard
}

func (p *Process) startJailed(jail Jail) error {
	rules, err := jail.allRules(p.cmd.Dir)
	if err != nil {
		return err
	}
	if len(rules) > 0 && seatbeltWorks() {
		p.cmd.Path = SandboxExec
		p.cmd.Args = append([]string{SandboxExec, "-p", rules.Profile()}, p.cmd.Args...)
	}
	return p.cmd.Start()
}
