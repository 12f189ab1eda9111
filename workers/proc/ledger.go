package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A ledger holds the id of one tree a line, and is removed with its last line. It is never
// synced: what loses a write also ends the processes.
var ledgerEdits sync.Mutex

// Sweep ends whatever the ledger names that still runs. A missing ledger names nothing.
func Sweep(ledger string) error {
	ids, err := readLedger(ledger)
	if err != nil || len(ids) == 0 {
		return err
	}
	if err := endAll(ids); err != nil {
		return err
	}
	return strike(ledger, ids...)
}

func record(ledger, id string) error {
	return editLedger(ledger, func(ids []string) []string { return append(ids, id) })
}

func strike(ledger string, ended ...string) error {
	return editLedger(ledger, func(ids []string) []string {
		return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(ended, id) })
	})
}

func editLedger(ledger string, edit func([]string) []string) error {
	if ledger == "" {
		return nil
	}
	ledgerEdits.Lock()
	defer ledgerEdits.Unlock()
	ids, err := readLedger(ledger)
	if err != nil {
		return err
	}
	if err := writeLedger(ledger, edit(ids)); err != nil {
		return fmt.Errorf("write the process ledger: %w", err)
	}
	return nil
}

func readLedger(ledger string) ([]string, error) {
	content, err := os.ReadFile(ledger)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the process ledger: %w", err)
	}
	return strings.Fields(string(content)), nil
}

func writeLedger(ledger string, ids []string) error {
	if len(ids) == 0 {
		if err := os.Remove(ledger); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(ledger), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(ledger+".new", []byte(strings.Join(ids, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(ledger+".new", ledger)
}
