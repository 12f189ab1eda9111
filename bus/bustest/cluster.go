package bustest

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"loopx/bus"
	"loopx/bus/cluster"
)

// nodeName is argv[0] of a test binary that runs as a node.
const nodeName = "loopx-test-node"

// RunNode must come first in the TestMain of a package that uses StartCluster.
// If this process was started as a node, it serves and exits. Otherwise it returns.
func RunNode() {
	if len(os.Args) == 2 && os.Args[0] == nodeName {
		// The pipe closes when the test ends, however it ends.
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
		fmt.Fprintln(os.Stderr, bus.ServeConfig(context.Background(), os.Args[1]))
		os.Exit(1)
	}
	canRunNode = true
}

var canRunNode bool

// Cluster is three NATS processes on loopback, run from generated configuration, with TLS and all roles.
type Cluster struct {
	cluster.Spec
	t         testing.TB
	operator  *bus.Bus
	processes [3]*exec.Cmd
	// Cables holds each node's cable to its peers, if the cluster can be cut.
	Cables []*Cable
}

// StartCluster starts a cluster that has the default queue and those named, and stops it when the test ends.
// Under -short it skips the test.
func StartCluster(t testing.TB, queues ...string) *Cluster {
	t.Helper()
	c := newCluster(t, queues)
	c.start()
	return c
}

// StartCuttableCluster is StartCluster with Cables. Its nodes do not tell clients of each other,
// so a client that is given proxies has no way round them.
func StartCuttableCluster(t testing.TB) *Cluster {
	t.Helper()
	c := newCluster(t, nil)
	for range c.Nodes {
		c.Cables = append(c.Cables, NewCable())
	}
	for node := range c.Nodes {
		c.reroute(node)
	}
	c.start()
	return c
}

// reroute makes a node reach each peer through both their cables.
func (c *Cluster) reroute(node int) {
	c.t.Helper()
	path := c.ConfigFile(c.Nodes[node])
	content, err := os.ReadFile(path)
	if err != nil {
		c.t.Fatal(err)
	}
	// Nodes also dial the address that a peer advertises, so that one leads nowhere.
	dead := NewCable()
	dead.Cut()
	own := loopback(c.Nodes[node].RoutePort)
	changes := []string{
		`"advertise": "` + own, `"no_advertise": true, "advertise": "` + Proxy(c.t, own, dead),
	}
	for peer, n := range c.Nodes {
		if route := loopback(n.RoutePort); peer != node {
			changes = append(changes, "@"+route, "@"+Proxy(c.t, route, c.Cables[node], c.Cables[peer]))
		}
	}
	if err := os.WriteFile(path, []byte(strings.NewReplacer(changes...).Replace(string(content))), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

// Address returns where a node listens for clients.
func (c *Cluster) Address(node int) string { return loopback(c.Nodes[node].ClientPort) }

// Through returns a value for --server that reaches each node through a cable.
func (c *Cluster) Through(cable *Cable) string {
	var urls []string
	for node := range c.Nodes {
		urls = append(urls, "tls://"+Proxy(c.t, c.Address(node), cable))
	}
	return strings.Join(urls, ",")
}

// StoreDir returns the folder of a node's store.
func (c *Cluster) StoreDir(node int) string { return filepath.Join(c.Dir, "data", c.Nodes[node].Name) }

// AwaitHealthy returns once a node says that its replicas are current.
func (c *Cluster) AwaitHealthy(node int) {
	c.t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	await(c.t, "the node is healthy", func() bool {
		answer, err := client.Get("http://" + loopback(c.Nodes[node].MonitorPort) + "/healthz")
		if err != nil {
			return false
		}
		defer answer.Body.Close()
		return answer.StatusCode == http.StatusOK
	})
}

func newCluster(t testing.TB, queues []string) *Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("a cluster takes seconds to start")
	}
	if !canRunNode {
		t.Fatal("call bustest.RunNode first in TestMain")
	}
	c := &Cluster{t: t, Spec: cluster.Spec{Dir: t.TempDir(), Queues: queues, TLS: true}}
	for i, ports := range slices.Collect(slices.Chunk(freePorts(3*len(c.processes)), 3)) {
		c.Nodes = append(c.Nodes, cluster.Node{
			Name: "n" + strconv.Itoa(i), Host: "127.0.0.1",
			ClientPort: ports[0], RoutePort: ports[1], MonitorPort: ports[2],
		})
	}
	if err := cluster.Generate(c.Spec); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *Cluster) start() {
	c.t.Helper()
	c.t.Cleanup(c.stop)
	for node := range c.Nodes {
		c.launch(node)
	}
	for node := range c.Nodes {
		c.awaitPort(node)
	}
	c.operator = c.Connect(bus.Operator)
}

// freePorts picks ports below those of outgoing connections and of embedded buses, so that
// nothing takes one while its node is down.
func freePorts(count int) (ports []int) {
	for len(ports) < count {
		port := 10000 + rand.IntN(10000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			defer listener.Close()
			ports = append(ports, port)
		}
	}
	return ports
}

// Options returns what a process of the role needs to connect.
func (c *Cluster) Options(role bus.Role) bus.Options {
	return bus.Options{Server: c.ServerURL(), Creds: c.CredsFile(role)}
}

// Connect joins the cluster with the role's credentials.
func (c *Cluster) Connect(role bus.Role) *bus.Bus {
	c.t.Helper()
	return Join(c.t, c.Options(role))
}

// Leader returns the index of the node that leads the log, once there is one.
func (c *Cluster) Leader() int {
	c.t.Helper()
	for {
		health, err := c.operator.Inspect(c.t.Context())
		if err != nil && !bus.Passing(err) {
			c.t.Fatalf("find the leader: %v", err)
		}
		if node := slices.IndexFunc(c.Nodes, func(n cluster.Node) bool { return n.Name == health.Leader }); node >= 0 {
			return node
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Kill ends a node with SIGKILL, if it runs.
func (c *Cluster) Kill(node int) {
	if process := c.processes[node]; process != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
		c.processes[node] = nil
	}
}

// Restart starts a node again on its store, killing it first if it runs.
func (c *Cluster) Restart(node int) {
	c.t.Helper()
	c.Kill(node)
	c.launch(node)
	c.awaitPort(node)
}

func (c *Cluster) logFile(node int) string { return filepath.Join(c.Dir, c.Nodes[node].Name+".log") }

func (c *Cluster) launch(node int) {
	c.t.Helper()
	program, err := os.Executable()
	if err != nil {
		c.t.Fatal(err)
	}
	log, err := os.OpenFile(c.logFile(node), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		c.t.Fatal(err)
	}
	defer log.Close()
	process := &exec.Cmd{
		Path: program, Args: []string{nodeName, c.ConfigFile(c.Nodes[node])}, Env: []string{}, Stderr: log,
	}
	if _, err := process.StdinPipe(); err != nil {
		c.t.Fatal(err)
	}
	if err := process.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.processes[node] = process
}

func (c *Cluster) awaitPort(node int) {
	c.t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(c.Nodes[node].ClientPort))
		if err == nil {
			conn.Close()
			return
		}
		if time.Since(began) > 30*time.Second {
			c.t.Fatalf("node %d did not start: %v", node, err)
		}
	}
}

func (c *Cluster) stop() {
	for node := range c.Nodes {
		c.Kill(node)
		if log, _ := os.ReadFile(c.logFile(node)); c.t.Failed() {
			c.t.Logf("node %d ended its log with:\n%s", node, log[max(0, len(log)-1500):])
		}
	}
}
