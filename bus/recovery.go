package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"loopx/bus/internal/files"
	"loopx/bus/internal/home"
)

// A Settler decides what becomes of the goals of a store that has been mended. Nobody else can reach the bus
// that it is given, unless that is an external one. It must be safe to repeat.
type Settler func(context.Context, *Bus, Loss) error

// A recovery is a salvage or a restore. Its file keeps any server from starting until it has finished.
type recovery struct {
	Flaws     []Flaw
	Kept      string
	Successor logID
	// Reached is the last sequence that the log is known to have had.
	Reached uint64
}

func (v vault) recoveryFile() string { return filepath.Join(v.dir, "recovery.json") }

func (v vault) checkRecovered() error {
	if _, err := os.Stat(v.recoveryFile()); err == nil {
		return damaged("a salvage or a restore in %s has not finished, and must be run again", v.dir)
	}
	return nil
}

func (v vault) newKeptFolder() string {
	return filepath.Join(v.dir, keptFolder, time.Now().UTC().Format("2006-01-02T15.04.05.000Z"))
}

func (v vault) save(r recovery) error {
	text, _ := json.Marshal(r) // It is a plain struct.
	return files.Write(v.recoveryFile(), text)
}

// SalvageHome mends the embedded bus's store, and gives the log a new id. A whole store is left alone,
// and its loss has no flaws.
func SalvageHome(ctx context.Context, dir string, settle Settler) (Loss, error) {
	v, release, err := seize(ctx, dir)
	if err != nil {
		return Loss{}, err
	}
	defer release()
	return v.salvage(ctx, settle)
}

// SalvageNode is SalvageHome for a node of a fleet, which must not be running. One of a cluster is copied to home.
func SalvageNode(ctx context.Context, configFile, home string, settle Settler) (Loss, error) {
	dir, err := os.Getwd()
	if err != nil {
		return Loss{}, err
	}
	config, err := readNodeConfig(configFile)
	if err := errors.Join(err, os.Chdir(dir)); err != nil {
		return Loss{}, err
	}
	if config.vault.stream(LogStream).Opaque() {
		return Loss{}, errors.New("this node's log is encrypted or compressed, so only its server can read it: " +
			"start the node, and give salvage its --server and not --config")
	}
	// Holding its port keeps the node from starting meanwhile.
	port, err := net.Listen("tcp", net.JoinHostPort(config.options.Host, strconv.Itoa(config.options.Port)))
	if err != nil {
		return Loss{}, fmt.Errorf("the node seems to be running, so stop it first: %w", err)
	}
	defer port.Close()
	if config.vault.replica {
		return config.vault.salvageReplica(ctx, home, settle)
	}
	return config.vault.salvage(ctx, settle)
}

// RestoreHome has swap put a backup's files in the home, and move those that they replace to a folder.
// Then it does as SalvageHome does.
func RestoreHome(ctx context.Context, dir string, swap func(kept string) error, settle Settler) (Loss, error) {
	v, release, err := seize(ctx, dir)
	if err != nil {
		return Loss{}, err
	}
	defer release()
	r := recovery{Kept: v.newKeptFolder()}
	if err := v.save(r); err != nil {
		return Loss{}, err
	}
	if err := swap(r.Kept); err != nil {
		return Loss{}, err
	}
	return v.salvage(ctx, settle)
}

// seize ends the home's server, and keeps another from starting until release is called.
func seize(ctx context.Context, dir string) (v vault, release func(), err error) {
	h, err := home.Open(dir)
	if err != nil {
		return v, nil, err
	}
	h.KeepRoom()
	// A client that is still connected starts another server at once.
	const tries = 20
	for try := 1; ; try++ {
		if _, err := h.Stop(ctx); err != nil {
			return v, nil, err
		}
		socket, err := h.Listen(ctx)
		if err == nil {
			return homeVault(h), socket.Close, nil
		}
		if !errors.Is(err, ErrRunning) {
			return v, nil, err
		}
		if try == tries {
			return v, nil, errors.New("another loopx keeps starting this home's bus: end it, and try again")
		}
	}
}

func (v vault) salvage(ctx context.Context, settle Settler) (Loss, error) {
	found, err := v.survey(ctx)
	if err != nil {
		return Loss{}, err
	}
	var r recovery
	unfinished, err := os.ReadFile(v.recoveryFile())
	if errors.Is(err, fs.ErrNotExist) && len(found.flaws) == 0 {
		return noLoss(), nil
	}
	_ = json.Unmarshal(unfinished, &r) // Without it, this one begins anew.
	present := cmp.Or(found.log, logID(found.before.Log), newLogID())
	r.Successor = cmp.Or(r.Successor, present.successor())
	r.Kept = cmp.Or(r.Kept, v.newKeptFolder())
	r.Reached = max(r.Reached, found.reached(LogStream), found.stated)
	if len(r.Flaws) == 0 {
		r.Flaws = found.flaws
	}
	if err := v.save(r); err != nil {
		return Loss{}, err
	}
	mend := repair{vault: v, kept: r.Kept, successor: r.Successor, reached: r.Reached}
	if err := mend.run(ctx, found.flaws); err != nil {
		return Loss{}, err
	}
	found, err = v.survey(ctx)
	if err != nil {
		return Loss{}, err
	}
	loss := found.loss(r)
	loss.Mended = mend.mended
	if err := v.settle(ctx, present, r.Successor, func(b *Bus) error { return settle(ctx, b, loss) }); err != nil {
		return loss, err
	}
	return loss, v.finish(ctx)
}

func (s *survey) loss(r recovery) Loss {
	loss := noLoss()
	loss.Flaws = append(loss.Flaws, r.Flaws...)
	loss.Events = append(loss.Events, s.lost[r.Successor]...)
	loss.Witnessed = s.reached(LogStream)
	for _, bucket := range buckets {
		if slices.ContainsFunc(r.Flaws, func(flaw Flaw) bool { return flaw.Stream == bucket.stream() }) {
			loss.Records = append(loss.Records, bucket)
		}
	}
	if _, err := os.Stat(r.Kept); err == nil {
		loss.Kept = r.Kept
	}
	for goalID := range s.unseen {
		loss.Unseen[goalID] = true
	}
	goals := maps.Clone(loss.Unseen)
	for name, entry := range s.now {
		if entry.Digest != "" {
			goals[name] = true
		}
	}
	loss.Goals = slices.Sorted(maps.Keys(goals))
	return loss
}

// settle runs a server that only this process knows, and renames the log once do has succeeded there.
func (v vault) settle(ctx context.Context, present, successor logID, do func(*Bus) error) error {
	login := home.Login{Port: -1, OperatorSecret: rand.Text(), SubscriberSecret: rand.Text()}
	node, err := startNode(ctx, embeddedConfig(v.dir, login), io.Discard, false)
	if err != nil {
		return fmt.Errorf("start a bus on the mended store: %w", err)
	}
	defer node.stop()
	b, err := joinOwn(node, login)
	if err != nil {
		return err
	}
	defer b.Close()
	if _, err := b.createStreams(ctx, present); err != nil {
		return errors.Join(err, node.log.lastError())
	}
	// What was cached under the old id may hold events that are now lost.
	b.witness.log = successor
	b.salvaging = true
	if err := do(b); err != nil {
		return err
	}
	return b.rename(ctx, successor)
}

// rename gives the log its successor's id, and accepts what it lacks.
func (b *Bus) rename(ctx context.Context, successor logID) error {
	_, err := call(ctx, b, func(ctx context.Context) (jetstream.Stream, error) {
		log, err := b.findLog(ctx)
		if err != nil {
			return nil, err
		}
		info := log.CachedInfo()
		info.Config.Metadata[logIDKey] = string(successor)
		info.Config.Metadata[missingKey] = strconv.FormatUint(info.State.LastSeq-info.State.Msgs, 10)
		return b.js.UpdateStream(ctx, info.Config)
	})
	if err != nil {
		return fmt.Errorf("mark the log as salvaged: %w", err)
	}
	return nil
}

// finish looks at the files alone. What this machine had seen is settled, and may be of another family.
func (v vault) finish(ctx context.Context) error {
	found, err := vault{dir: v.dir}.survey(ctx)
	if err != nil {
		return err
	}
	if len(found.flaws) > 0 {
		return fmt.Errorf("the store is still damaged after mending, so its disk may be failing: %s", found.flaws[0])
	}
	found.seen = v.seen
	if err := found.remember(found.log); err != nil {
		return err
	}
	return os.Remove(v.recoveryFile())
}
