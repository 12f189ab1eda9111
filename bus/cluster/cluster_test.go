package cluster_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"loopx/bus"
	"loopx/bus/cluster"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func nodes(t *testing.T, texts ...string) (parsed []cluster.Node) {
	for _, text := range texts {
		node, err := cluster.ParseNode(text)
		check(t, err)
		parsed = append(parsed, node)
	}
	return parsed
}

func TestGeneratingAgainAddsQueuesAndKeepsCredentials(t *testing.T) {
	t.Parallel()
	spec := cluster.Spec{
		Dir: filepath.Join(t.TempDir(), "舰队 1"), Nodes: nodes(t, "a.example", "10.0.0.2:5000", "[::1]"), TLS: true,
	}
	check(t, cluster.Generate(spec))
	secrets := func() (all []byte) {
		for _, role := range bus.Roles {
			all = append(all, read(t, spec.CredsFile(role))...)
		}
		return append(all, read(t, filepath.Join(spec.Dir, cluster.AuthorityFile))...)
	}
	before := secrets()
	spec.Queues = []string{"gpu"}
	check(t, cluster.Generate(spec))
	config := string(read(t, spec.ConfigFile(spec.Nodes[1])))
	if !bytes.Equal(before, secrets()) ||
		!strings.Contains(config, "worker_dsh_gpu") || !strings.Contains(config, "worker_dsh_default") {
		t.Error("the credentials changed, or a queue is missing")
	}
	if strings.Contains(config, string(read(t, filepath.Join(spec.Dir, cluster.SubscriberSeedFile)))) {
		t.Error("a node's configuration holds a seed")
	}
	entries, err := os.ReadDir(spec.Dir)
	check(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private", entry.Name())
		}
	}
	spec.TLS = false
	if err := cluster.Generate(spec); err == nil || !bytes.Equal(before, secrets()) {
		t.Errorf("dropping TLS under existing credentials: %v", err)
	}
}

func TestTheServerReadsWhatIsGenerated(t *testing.T) {
	t.Parallel()
	spec := cluster.Spec{Dir: t.TempDir(), Nodes: nodes(t, "localhost", "localhost:4223", "localhost:4224")}
	spec.Nodes[1].StoreDir = `/数据 "1"/$HOME`
	check(t, cluster.Generate(spec))
	options, err := server.ProcessConfigFile(filepath.Join(spec.Dir, "localhost-4223.conf"))
	check(t, err)
	if !options.SyncAlways || options.StoreDir != spec.Nodes[1].StoreDir || options.Host != "localhost" ||
		options.Port != 4223 || options.Cluster.Port != 6223 ||
		options.HTTPHost != "127.0.0.1" || len(options.Routes) != 3 {
		t.Errorf("read as %+v", options)
	}
}

func TestABadSpecWritesNothing(t *testing.T) {
	t.Parallel()
	for want, spec := range map[string]cluster.Spec{
		"three or more":       {Nodes: nodes(t, "a", "b")},
		"used twice":          {Nodes: nodes(t, "a", "a", "b")},
		"is not a node":       {Nodes: nodes(t, "../a")},
		"others reach it":     {Nodes: nodes(t, "0.0.0.0")},
		"above 65535":         {Nodes: nodes(t, "a:65000")},
		"cannot name a queue": {Nodes: nodes(t, "a"), Queues: []string{"*"}},
	} {
		spec.Dir = filepath.Join(t.TempDir(), "fleet")
		err := cluster.Generate(spec)
		if _, statErr := os.Stat(spec.Dir); err == nil || !strings.Contains(err.Error(), want) || statErr == nil {
			t.Errorf("got %v, want %q and no folder", err, want)
		}
	}
}
