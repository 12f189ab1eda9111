package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
)

// poolSizes are those tried. DBOS's default is 20.
var poolSizes = []int{8, 20, 64}

// postgres is a PostgreSQL of the benchmark's own.
type postgres struct {
	*bench
	address string
	admin   *pgx.Conn
}

func (p *postgres) count(table string) (rows int) {
	p.check(p.admin.QueryRow(p.ctx, "select count(*) from "+table).Scan(&rows))
	return rows
}

// startDBOS returns DBOS with its steps in one process, and with them handed between two through its queues.
func (b *bench) startDBOS() (direct, queued *engine) {
	p := &postgres{bench: b}
	p.address, p.admin = b.startPostgreSQL()
	name := fmt.Sprintf("DBOS Go %s, PostgreSQL %s",
		moduleVersion("github.com/dbos-inc/dbos-transact-golang"), p.admin.PgConn().ParameterStatus("server_version"))
	if b.chosen("engines", "dbos") {
		direct = newEngine(name, p.directSetups()...)
	}
	if b.chosen("engines", "queues") {
		queued = newEngine(name+", through its queues", p.queueSetups()...)
	}
	return direct, queued
}

func (p *postgres) directSetups() (setups []*setup) {
	for _, pool := range poolSizes {
		schema := fmt.Sprint("pool", pool)
		app := p.newDBOS(p.address, schema, pool, "")
		dbos.RegisterWorkflow(app, dbosTurns)
		p.check(dbos.Launch(app))
		for _, shape := range []shape{workflowPerGoal, workflowPerTurn} {
			run := func(goals, turns int) time.Duration {
				before := p.count(schema + ".operation_outputs")
				took := p.inParallel(goals, func(int) error { return runDBOSGoal(app, shape, turns) })
				if steps := p.count(schema+".operation_outputs") - before; steps != 2*goals*turns {
					p.fatalf("DBOS recorded %d steps for %d turns", steps, goals*turns)
				}
				return took
			}
			setups = append(setups, &setup{name: fmt.Sprintf("%s, %d connections", shape, pool), run: run})
		}
	}
	return setups
}

func (b *bench) newDBOS(address, schema string, pool int, executor string) dbos.Context {
	app, err := dbos.NewContext(b.ctx, dbos.Config{
		AppName:            schema,
		DatabaseURL:        fmt.Sprintf("%s pool_max_conns=%d", address, pool),
		DatabaseSchema:     schema,
		ApplicationVersion: "1",
		ExecutorID:         executor,
		Logger:             slog.New(slog.DiscardHandler),
	})
	b.check(err)
	b.cleanup(func() { _ = dbos.Shutdown(app, stopGrace) }) // nothing more is asked of it
	return app
}

func runDBOSGoal(app dbos.Context, shape shape, turns int) error {
	workflows, each := shape.split(turns)
	for range workflows {
		handle, err := dbos.RunWorkflow(app, dbosTurns, each)
		if err != nil {
			return err
		}
		if _, err := handle.GetResult(); err != nil {
			return err
		}
	}
	return nil
}

func dbosTurns(ctx dbos.Context, turns int) (int, error) {
	for range 2 * turns {
		if _, err := dbos.RunAsStep(ctx, step); err != nil {
			return 0, err
		}
	}
	return turns, nil
}

// startPostgreSQL returns the address of a new server, on a Unix socket, and a connection to it.
func (b *bench) startPostgreSQL() (address string, admin *pgx.Conn) {
	prefix, dir := b.install("postgresql=18"), b.folder("pg")
	var owner *syscall.Credential
	if os.Geteuid() == 0 {
		// PostgreSQL refuses root, and no other user can reach root's cache. A plain copy would still look there.
		copied := filepath.Join(dir, "programs")
		b.micromamba(copied, "--offline", "--clone", prefix)
		b.cleanup(
			func() { _ = exec.Command("micromamba", "env", "remove", "--yes", "--prefix", copied).Run() },
		) // or it would stay listed
		prefix, owner = copied, b.nobody()
		b.check(os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	program := func(name string, args ...string) *exec.Cmd {
		cmd := b.command(filepath.Join(prefix, "bin", name), append(args, "-D", filepath.Join(dir, "data"))...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr.Credential = dir, []string{"LC_ALL=C", "TZ=GMT"}, owner
		return cmd
	}
	b.output(program("initdb", "--username", "bench", "--auth", "trust", "--encoding", "UTF8", "--no-sync"))
	server := b.serve(program("postgres", "-k", dir, "-c", "listen_addresses=",
		"-c", "max_connections=200", "-c", "shared_buffers=1GB", "-c", "max_wal_size=8GB"))

	address = fmt.Sprintf("host='%s' port=5432 user=bench dbname=postgres sslmode=disable", dir)
	b.awaitServer(server, "PostgreSQL", func() (err error) {
		admin, err = pgx.Connect(b.ctx, address)
		return err
	})
	b.cleanup(func() { admin.Close(context.Background()) })
	for _, setting := range []string{"fsync", "synchronous_commit"} {
		var value string
		if b.check(admin.QueryRow(b.ctx, "show "+setting).Scan(&value)); value != "on" {
			b.fatalf("PostgreSQL's %s is %s", setting, value)
		}
	}
	return address, admin
}

func (b *bench) nobody() *syscall.Credential {
	nobody, err := user.Lookup("nobody")
	b.check(err)
	uid, err := strconv.Atoi(nobody.Uid)
	b.check(err)
	gid, err := strconv.Atoi(nobody.Gid)
	b.check(err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}
