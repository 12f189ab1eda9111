package bustest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"loopx/bus"
)

// Stock is plain NATS servers in this process: no logins, and nothing that looks at their files before they start.
type Stock struct {
	t       testing.TB
	dirs    []string
	ports   []int // each node's client port, then each one's route port
	servers []*server.Server
}

// StartStock starts one server, or a cluster, and stops it when the test ends. Under -short it skips the test.
func StartStock(t testing.TB, nodes int) *Stock {
	t.Helper()
	if testing.Short() {
		t.Skip("servers take seconds to start again")
	}
	s := &Stock{t: t, ports: freePorts(2 * nodes), servers: make([]*server.Server, nodes)}
	for node := range nodes {
		s.dirs = append(s.dirs, t.TempDir())
		t.Cleanup(func() { s.Stop(node) })
		s.Start(node)
	}
	return s
}

// Options returns what a process needs to connect.
func (s *Stock) Options() bus.Options {
	var urls []string
	for node := range s.servers {
		urls = append(urls, "nats://"+loopback(s.ports[node]))
	}
	return bus.Options{Server: strings.Join(urls, ",")}
}

// Dir returns the folder of a node's store.
func (s *Stock) Dir(node int) string { return s.dirs[node] }

// Start starts a node on its store.
func (s *Stock) Start(node int) {
	s.t.Helper()
	options := &server.Options{
		ServerName: fmt.Sprint("n", node), Host: "127.0.0.1", Port: s.ports[node],
		JetStream: true, StoreDir: s.dirs[node], NoSigs: true,
	}
	if routes := s.ports[len(s.servers):]; len(routes) > 1 {
		options.Cluster = server.ClusterOpts{Name: "stock", Host: "127.0.0.1", Port: routes[node]}
		for _, port := range routes {
			options.Routes = append(options.Routes, server.RoutesFromStr("nats://"+loopback(port))...)
		}
	}
	started, err := server.NewServer(options)
	if err != nil {
		s.t.Fatal(err)
	}
	s.servers[node] = started
	started.Start()
	await(s.t, "the server is ready", func() bool { return started.ReadyForConnections(time.Millisecond) })
}

// Stop shuts a node down, if it runs.
func (s *Stock) Stop(node int) {
	if running := s.servers[node]; running != nil {
		running.Shutdown()
		running.WaitForShutdown()
	}
}

// Leads reports whether a node leads the log.
func (s *Stock) Leads(node int) bool { return s.leads(node, bus.LogStream) }

func (s *Stock) leads(node int, stream string) bool {
	return s.servers[node].JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
}

// Lead makes a node the log's leader.
func (s *Stock) Lead(node int) { s.lead(node, bus.LogStream) }

// LeadBlobs makes a node the leader of the blobs.
func (s *Stock) LeadBlobs(node int) { s.lead(node, bus.LogStream+"_BLOBS") }

func (s *Stock) lead(node int, stream string) {
	s.t.Helper()
	await(s.t, "the node leads", func() bool {
		for other, running := range s.servers {
			if other != node && s.leads(other, stream) {
				_ = running.JetStreamStepdownStream(server.DEFAULT_GLOBAL_ACCOUNT, stream)
			}
		}
		time.Sleep(100 * time.Millisecond)
		return s.leads(node, stream)
	})
}

// AwaitHeld returns once a node's streams have a text in their files.
func (s *Stock) AwaitHeld(node int, text string) {
	s.t.Helper()
	await(s.t, "the node holds the text", func() bool {
		return slices.ContainsFunc(blocksIn(s.dirs[node]), func(block string) bool {
			content, _ := os.ReadFile(block)
			return bytes.Contains(content, []byte(text))
		})
	})
}

func blocksIn(storeDir string) []string {
	blocks, _ := filepath.Glob(filepath.Join(storeDir, "jetstream", "*", "streams", "*", "msgs", "*.blk"))
	return blocks
}

// AwaitStored returns once every node has stored a sequence of the log.
func (s *Stock) AwaitStored(sequence uint64) {
	s.t.Helper()
	for _, running := range s.servers {
		await(s.t, "a replica has caught up", func() bool {
			report, err := running.Jsz(&server.JSzOptions{Accounts: true, Streams: true})
			if err != nil {
				return false
			}
			for _, account := range report.AccountDetails {
				for _, stream := range account.Streams {
					if stream.Name == bus.LogStream {
						return stream.State.LastSeq >= sequence
					}
				}
			}
			return false
		})
	}
}

// FlipBit changes a store's copy of the log or the blobs, in place. The bit is in the byte at a distance from the last
// occurrence of some text. undo puts it back in the same file, even if a node has set that aside.
func FlipBit(t testing.TB, storeDir, text string, distance int) (undo func()) {
	t.Helper()
	for _, block := range blocksIn(storeDir) {
		content, err := os.ReadFile(block)
		at := bytes.LastIndex(content, []byte(text))
		if err != nil || at < 0 {
			continue
		}
		file, err := os.OpenFile(block, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		at += distance
		writeByte(t, file, at, content[at]^1)
		return func() { writeByte(t, file, at, content[at]) }
	}
	t.Fatalf("the store in %s does not hold %.100q", storeDir, text)
	return nil
}

func writeByte(t testing.TB, file *os.File, at int, value byte) {
	t.Helper()
	if _, err := file.WriteAt([]byte{value}, int64(at)); err != nil {
		t.Fatal(err)
	}
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// await polls for a state of a server that gives no signal.
func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("never saw that %s", what)
		}
	}
}
