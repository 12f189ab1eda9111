package bus

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A nodeConfig is the file of one node of a fleet.
type nodeConfig struct {
	text    []byte
	options *server.Options
	vault   vault
}

// readNodeConfig makes the file's folder the working directory of the process, since its paths start there.
func readNodeConfig(file string) (c nodeConfig, err error) {
	c.text, err = os.ReadFile(file)
	if err != nil {
		return c, fmt.Errorf("read the server's configuration: %w", err)
	}
	if err := os.Chdir(filepath.Dir(file)); err != nil {
		return c, err
	}
	c.options, err = parseConfig(c.text)
	if err != nil {
		return c, fmt.Errorf("read %s: %w", file, err)
	}
	c.vault.replica = len(c.options.Routes) > 0
	c.vault.dir, err = filepath.Abs(c.options.StoreDir)
	return c, err
}

// ServeConfig runs one node of a fleet until ctx ends, logging to stderr.
func ServeConfig(ctx context.Context, configFile string) error {
	config, err := readNodeConfig(configFile)
	if err != nil {
		return err
	}
	for {
		if err := config.admit(ctx); err != nil {
			return err
		}
		if err := config.serve(ctx); !errors.Is(err, ErrDamaged) {
			return err
		}
	}
}

// admit cuts a replica's damaged streams back, and the server then fetches the rest from its peers.
// The node's votes stay, so it cannot help to elect a leader that is behind.
func (c nodeConfig) admit(ctx context.Context) error {
	found, err := c.vault.admit(ctx)
	// A client makes the streams only where there is no log.
	if err == nil && !c.vault.replica && found.log != "" && len(found.unmade) > 0 {
		return c.vault.settle(ctx, found.log, found.log, func(*Bus) error { return nil })
	}
	if !errors.Is(err, ErrDamaged) {
		return err
	}
	if found == nil || !c.vault.replica {
		return fmt.Errorf("%w; give it this node's --config", err)
	}
	mend := repair{vault: c.vault, kept: c.vault.newKeptFolder()}
	for _, flaw := range found.flaws {
		log.Printf("error: damage in %s; the files are kept as they were in %s", flaw, mend.kept)
		if err := mend.mendBit(flaw); err != nil {
			return err
		}
	}
	found, err = c.vault.survey(ctx)
	if err != nil {
		return err
	}
	sameStream := func(a, b Flaw) bool { return a.Stream == b.Stream }
	for _, flaw := range slices.CompactFunc(found.flaws, sameStream) {
		log.Printf("what follows the damage in %s will be fetched from the other nodes", flaw.File)
		if err := mend.cutBack(flaw); err != nil {
			return err
		}
	}
	return nil
}

func (c nodeConfig) serve(ctx context.Context) error {
	node, err := startNode(ctx, c.text, os.Stderr, true)
	if err != nil {
		return fmt.Errorf("start the node: %w", err)
	}
	defer node.stop()
	spoilt, stopScrubbing := c.vault.scrub(ctx, node)
	defer stopScrubbing()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-spoilt:
			return err
		case <-node.log.trouble:
		case <-time.After(5 * time.Second):
		}
		if node.storeFailed() {
			return fmt.Errorf("%w; see that its disk has room, and start the node again: %w",
				errStoreFailed, node.log.lastError())
		}
	}
}
