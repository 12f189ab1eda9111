package bus_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"loopx/bus"
	"loopx/bus/bustest"
)

func startServer(t *testing.T, options *server.Options) string {
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	options.StoreDir = t.TempDir()
	s, err := server.NewServer(options)
	check(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	eventually(t, "the server is ready", func() bool { return s.ReadyForConnections(1e6) })
	return s.ClientURL()
}

// plainServer is `nats-server -js`.
func plainServer(t *testing.T) string { return startServer(t, &server.Options{JetStream: true}) }

func TestAPlainServerJustWorks(t *testing.T) {
	t.Parallel()
	options := bus.Options{Server: plainServer(t)}
	b := bustest.Join(t, options)
	add(t, b, decision("g", "GoalCreated", "TurnStarted"))
	health, err := b.Inspect(t.Context())
	if err != nil || health.Replicas != 1 || len(health.Problems) != 1 ||
		!strings.Contains(health.Problems[0], "could not tell") {
		t.Fatalf("%+v, %v", health, err)
	}
	if _, _, _, ok := b.SubscriberAccess(); ok || b.ID() != bustest.Join(t, options).ID() {
		t.Fatal("it has a subscriber's login, or two ids")
	}

	js, err := jetstream.New(plainClient(t, options.Server))
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	check(t, b.ConsumeGoal(ctx, bus.Worker, "g", 0, func(bus.Message) { stop() }))
	stop()
	eventually(t, "the private consumer is gone", func() bool {
		stream, err := js.Stream(t.Context(), bus.LogStream)
		return err == nil && stream.CachedInfo().State.Consumers == 0
	})

	work := wakeUps(t, b, bus.Worker, queue)
	first := receive(t, work)
	check(t, js.DeleteConsumer(t.Context(), bus.LogStream, "worker_"+queue))
	if again := receive(t, work); again.Sequence != first.Sequence {
		t.Fatalf("the rebuilt queue began with %+v", again)
	}
}

func TestALogThatIsMadeAnewEndsItsConnections(t *testing.T) {
	t.Parallel()
	slow(t)
	options := bus.Options{Server: plainServer(t)}
	b := bustest.Join(t, options)
	js, err := jetstream.New(plainClient(t, options.Server))
	check(t, err)
	check(t, js.DeleteStream(t.Context(), bus.LogStream))
	if b.ID() == bustest.Join(t, options).ID() {
		t.Fatal("a new log has the old id")
	}
	eventually(t, "the old connection has ended", func() bool {
		_, err := b.LastSequence(t.Context())
		return errors.Is(err, bus.ErrClosed) && strings.Contains(err.Error(), "made anew")
	})
}

func TestAStandardCredsFileIsAccepted(t *testing.T) {
	t.Parallel()
	must := func(text string, err error) string {
		check(t, err)
		return text
	}
	keys := func(key nkeys.KeyPair, err error) (nkeys.KeyPair, string) {
		check(t, err)
		return key, must(key.PublicKey())
	}
	operator, operatorID := keys(nkeys.CreateOperator())
	_, systemID := keys(nkeys.CreateAccount())
	account, accountID := keys(nkeys.CreateAccount())
	user, userID := keys(nkeys.CreateUser())
	claims, resolver := jwt.NewAccountClaims(accountID), &server.MemAccResolver{}
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: -1, MemoryStorage: -1, Streams: -1, Consumer: -1}
	check(t, resolver.Store(accountID, must(claims.Encode(operator))))
	check(t, resolver.Store(systemID, must(jwt.NewAccountClaims(systemID).Encode(operator))))
	seed, err := user.Seed()
	check(t, err)
	content, err := jwt.FormatUserConfig(must(jwt.NewUserClaims(userID).Encode(account)), seed)
	creds := filepath.Join(t.TempDir(), "user.creds")
	check(t, err)
	check(t, os.WriteFile(creds, content, 0o600))
	url := startServer(t, &server.Options{
		JetStream: true, TrustedKeys: []string{operatorID}, SystemAccount: systemID, AccountResolver: resolver,
	})
	add(t, bustest.Join(t, bus.Options{Server: url, Creds: creds}), decision("g", "GoalCreated", "TodoAdded"))
}

func TestConnectNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	junk := filepath.Join(t.TempDir(), "junk")
	check(t, os.WriteFile(junk, []byte("junk"), 0o600))
	locked := startServer(t, &server.Options{Username: "u", Password: "p"})
	for want, options := range map[string]bus.Options{
		"LOOPX_HOME":             {Home: junk},
		"give --server too":      {Home: t.TempDir(), Creds: junk},
		"not a credentials file": {Server: locked, Creds: junk},
		"refused this login":     {Server: locked},
		"no JetStream":           {Server: startServer(t, &server.Options{})},
	} {
		if _, err := bus.Connect(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
