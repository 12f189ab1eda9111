package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"loopx/workers"
)

// homeDir returns LOOPX_HOME, or the user's state directory for loopx.
func homeDir() (string, error) {
	if dir := os.Getenv("LOOPX_HOME"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "loopx"), nil
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: set LOOPX_HOME to a folder for loopx's state", err)
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(dir, "Library", "Application Support", "loopx"), nil
	}
	return filepath.Join(dir, ".local", "state", "loopx"), nil
}

// newMachine describes this machine. creds is the value of --creds.
func newMachine(creds string) (*workers.Machine, error) {
	home, err := homeDir()
	if err != nil {
		return nil, err
	}
	machine := &workers.Machine{Home: home, CacheDir: filepath.Join(home, "runtimes"), Environ: os.Environ()}
	if cache, err := os.UserCacheDir(); err == nil {
		machine.CacheDir = filepath.Join(cache, "loopx")
	}
	machine.Creds, err = absolute(cmp.Or(creds, os.Getenv("LOOPX_CREDS")))
	return machine, err
}

// absolute is filepath.Abs, but leaves an empty path empty.
func absolute(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	return filepath.Abs(path)
}

// dshHomeFlag is --dsh-home, which is kept on the machine and never in the log.
type dshHomeFlag struct{ dir string }

func (f *dshHomeFlag) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "dsh-home", "",
		"the `directory` for dsh's transcripts (default: .local/.dsh-sessions in the project)")
}

func (f *dshHomeFlag) applyTo(machine *workers.Machine) (err error) {
	machine.DshHome, err = absolute(f.dir)
	return err
}
