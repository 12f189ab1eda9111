package cluster

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"loopx/bus"
	"loopx/bus/internal/conf"
	"loopx/events"
)

// Node is one server. Only Host is required.
type Node struct {
	// Host is the name or address at which clients and the other nodes reach it.
	Host string
	// Name is the host by default, with the client port added if nodes share the host.
	Name string
	// ClientPort is 4222 by default. The route port is 2000 above it, and the monitor port 4000.
	ClientPort, RoutePort, MonitorPort int
	// StoreDir is data/<name> by default. A relative path starts at the configuration's folder.
	StoreDir string
}

// ParseNode reads HOST or HOST:PORT.
func ParseNode(text string) (Node, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return Node{Host: strings.Trim(text, "[]")}, nil //nolint:nilerr // It has no port. Generate checks the host.
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return Node{}, fmt.Errorf("%q is not a node: write HOST or HOST:PORT", text)
	}
	return Node{Host: host, ClientPort: int(number)}, nil
}

func (n Node) clientPort() int         { return cmp.Or(n.ClientPort, 4222) }
func (n Node) certificateFile() string { return n.Name + ".pem" }

func (n Node) nameAmong(nodes []Node) string {
	name := strings.ReplaceAll(n.Host, ":", "_")
	sharesHost := func(other Node) bool { return other.Host == n.Host && other.clientPort() != n.clientPort() }
	if slices.ContainsFunc(nodes, sharesHost) {
		name += "-" + strconv.Itoa(n.clientPort())
	}
	return cmp.Or(n.Name, name)
}

func withDefaults(given []Node) ([]Node, error) {
	if len(given) == 0 || len(given) == 2 {
		return nil, fmt.Errorf("a bus has one node, or three or more so that it survives losing one, not %d",
			len(given))
	}
	var nodes []Node
	taken := map[string]bool{strings.TrimSuffix(AuthorityFile, ".pem"): true}
	for _, n := range given {
		n.Name = n.nameAmong(given)
		n.ClientPort = n.clientPort()
		n.RoutePort = cmp.Or(n.RoutePort, n.ClientPort+2000)
		n.MonitorPort = cmp.Or(n.MonitorPort, n.ClientPort+4000)
		n.StoreDir = cmp.Or(n.StoreDir, filepath.Join("data", n.Name))
		if ip := net.ParseIP(n.Host); ip.IsUnspecified() || ip == nil && !isName(n.Host) || !isName(n.Name) {
			return nil, fmt.Errorf("%q is not a node: give the host name or address at which others reach it", n.Host)
		}
		if max(n.ClientPort, n.RoutePort, n.MonitorPort) > 65535 {
			return nil, fmt.Errorf("node %s would need a port above 65535: give it a lower one", n.Name)
		}
		claims := []string{
			n.Name, address(n.Host, n.ClientPort), address(n.Host, n.RoutePort), address(n.Host, n.MonitorPort),
		}
		for _, claim := range claims {
			if taken[claim] {
				return nil, fmt.Errorf("%s is used twice: give each node its own host or ports", claim)
			}
			taken[claim] = true
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func isName(text string) bool {
	return !slices.ContainsFunc(strings.Split(text, "."), func(label string) bool { return !events.ValidID(label) })
}

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func (n Node) config(access bus.Access, nodes []Node, route conf.User, secure bool) conf.Server {
	bind := "0.0.0.0"
	if ip := net.ParseIP(n.Host); ip.IsLoopback() || n.Host == "localhost" {
		bind = n.Host
	} else if ip != nil && ip.To4() == nil {
		bind = "::"
	}
	config := access.Config(n.StoreDir)
	config.Name = n.Name
	config.Listen = address(bind, n.ClientPort)
	config.Advertise = address(n.Host, n.ClientPort)
	config.Monitor = address("127.0.0.1", n.MonitorPort) // It asks for no login.
	if secure {
		config.TLS = &conf.TLS{Cert: n.certificateFile(), Key: n.certificateFile(), CA: AuthorityFile, Timeout: 5}
	}
	if len(nodes) > 1 {
		config.Cluster = &conf.Cluster{
			Name: "loopx", Listen: address(bind, n.RoutePort), Advertise: address(n.Host, n.RoutePort),
			Authorization: route, TLS: config.TLS,
			// Until a node drops a silent peer, it sends that peer a share of all reads. The default takes 90 s.
			PingInterval: "2s", PingMax: 4,
		}
		for _, peer := range nodes {
			user := url.UserPassword(route.Name, route.Password)
			to := url.URL{Scheme: "nats", User: user, Host: address(peer.Host, peer.RoutePort)}
			config.Cluster.Routes = append(config.Cluster.Routes, to.String())
		}
	}
	return config
}
