package bus_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"loopx/bus"
	"loopx/bus/bustest"
)

// coldHome returns a home with no server. Its path is too long for a socket.
func coldHome(t *testing.T) string {
	slow(t)
	home := filepath.Join(t.TempDir(), strings.Repeat("很长的 name ", 10))
	t.Cleanup(func() {
		_, err := bus.Stop(context.WithoutCancel(t.Context()), home)
		check(t, err)
	})
	return home
}

func newCommand(t *testing.T, home, word string) *exec.Cmd {
	program, err := os.Executable()
	check(t, err)
	return &exec.Cmd{Path: program, Args: []string{commandName, home, word}, Env: []string{"SOME_API_KEY=dummy"}}
}

func TestManyCommandsShareOneBackgroundServer(t *testing.T) {
	t.Parallel()
	home := coldHome(t)
	var commands sync.WaitGroup
	for i := range 12 {
		command := newCommand(t, home, "g"+strconv.Itoa(i))
		commands.Go(func() {
			// This would wait for the server too, if that kept the command's output open.
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
	commands.Wait()
	wantError(t, bus.Serve(t.Context(), bus.ServeOptions{Home: home}), bus.ErrRunning)
	for _, want := range []bool{true, false} {
		if wasRunning, err := bus.Stop(t.Context(), home); err != nil || wasRunning != want {
			t.Fatalf("was running: %v, %v", wasRunning, err)
		}
	}
	if goals, err := bustest.Join(t, bus.Options{Home: home}).Goals(t.Context(), ""); len(goals) != 12 {
		t.Fatalf("goals %v, %v", goals, err)
	}
	if info, err := os.Stat(filepath.Join(home, "bus")); err != nil || info.Mode().Perm() != 0o700 {
		t.Fatalf("folder %v, %v", info, err)
	}
}

func TestTheServerEndsWhenIdleOrHomeless(t *testing.T) {
	t.Parallel()
	home, ended := coldHome(t), make(chan error)
	go func() { ended <- bus.Serve(t.Context(), bus.ServeOptions{Home: home, Idle: 20 * time.Millisecond}) }()
	check(t, receive(t, ended))
	go func() {
		ended <- bus.Serve(t.Context(), bus.ServeOptions{Home: home, Ready: func(string) { _ = os.RemoveAll(home) }})
	}()
	check(t, receive(t, ended))
}

func TestConnectingRacesAServerThatEnds(t *testing.T) {
	t.Parallel()
	home := coldHome(t)
	for range 5 {
		bustest.Join(t, bus.Options{Home: home}).Close()
		stopped := make(chan error)
		go func() {
			_, err := bus.Stop(t.Context(), home)
			stopped <- err
		}()
		b := bustest.Join(t, bus.Options{Home: home})
		add(t, b, decision("g", "TodoAdded"))
		b.Close()
		check(t, receive(t, stopped))
	}
}

func TestTheEmbeddedSubscriberOnlyReads(t *testing.T) {
	t.Parallel()
	b := bustest.Connect(t)
	if health, err := b.Inspect(t.Context()); err != nil || len(health.Problems) > 0 || !health.Embedded {
		t.Fatalf("%+v, %v", health, err)
	}
	url, user, password, _ := b.SubscriberAccess()
	for _, login := range []nats.Option{nats.Name("nobody"), nats.UserInfo("operator", password)} {
		_, err := nats.Connect(url, login)
		wantError(t, err, nats.ErrAuthorization)
	}
	conn, heard := plainClient(t, url, nats.UserInfo(user, password)), make(chan *nats.Msg, 10)
	_, err := conn.ChanSubscribe("loopx.events.>", heard)
	check(t, errors.Join(err, conn.Publish("loopx.events.g.Validated.q", nil)))
	requests := forbiddenRequests(bus.Subscriber)
	requests["loopx.records.cursors.x"] = "forged"
	for subject, body := range requests {
		_, err := conn.RequestWithContext(t.Context(), subject, []byte(body))
		wantError(t, err, nats.ErrNoResponders)
	}
	add(t, b, decision("g", "GoalCreated"))
	msg := receive(t, heard)
	if msg.Subject != "loopx.events.g.GoalCreated."+queue || msg.Header.Get("Nats-Sequence") != "1" {
		t.Fatalf("heard %+v", msg)
	}
}

func TestAFrozenProcessIsNotAlive(t *testing.T) {
	slow(t)
	t.Parallel()
	url := plainServer(t)
	b, frozen := bustest.Join(t, bus.Options{Server: url}), plainClient(t, url)
	testPresence(t, fleet{bus.Operator: b})
	_, err := frozen.SubscribeSync("loopx.presence.>")
	check(t, errors.Join(err, frozen.Flush()))
	if alive, err := b.Alive(t.Context(), "frozen"); alive || err != nil {
		t.Fatalf("alive: %v, %v", alive, err)
	}
	b.Close()
	_, err = b.Alive(t.Context(), "frozen")
	wantError(t, err, bus.ErrClosed)
}
