// Package cluster generates the configuration and the credentials of a fleet's NATS servers.
package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nkeys"

	"loopx/bus"
	"loopx/bus/internal/conf"
	"loopx/events"
)

const (
	routeSecretFile = "routes.secret"
	// SubscriberSeedFile holds the subscriber's bare nkey seed, for clients that read no other form.
	SubscriberSeedFile = "subscriber.nk"
)

// gitignore keeps a folder that is made inside a project out of its commits and its checkouts.
const gitignore = "/*.creds\n/*.nk\n/*.pem\n/*.key\n/*.secret\n/*.conf\n/data/\n"

// Spec describes a fleet's bus.
type Spec struct {
	// Dir receives the files.
	Dir string
	// Nodes has one server, or three or more.
	Nodes []Node
	// Queues are the --queue names that goals may use beside "default".
	Queues []string
	// TLS encrypts clients and routes, under a generated certificate authority.
	TLS bool
}

// Generate writes a configuration file for each node and a credentials file for each role.
// Run again, it rewrites the configuration and keeps every credential.
func Generate(spec Spec) error {
	nodes, err := withDefaults(spec.Nodes)
	if err != nil {
		return err
	}
	access := bus.Access{Logins: map[bus.Role]conf.User{}}
	access.Queues, err = fleetQueues(spec.Queues)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(spec.Dir, 0o700); err != nil {
		return err
	}
	var ca authority
	if spec.TLS {
		ca, err = loadAuthority(spec.Dir)
		if err != nil {
			return err
		}
	}
	for _, role := range bus.Roles {
		access.Logins[role], err = spec.login(role, ca.pem)
		if err != nil {
			return err
		}
	}
	if _, err := keep(filepath.Join(spec.Dir, ".gitignore"), fixed(gitignore)); err != nil {
		return err
	}
	secret, err := keep(filepath.Join(spec.Dir, routeSecretFile), fixed(rand.Text()))
	if err != nil {
		return err
	}
	route := conf.User{Name: "route", Password: strings.TrimSpace(string(secret))}
	for _, node := range nodes {
		config := node.config(access, nodes, route, spec.TLS)
		if spec.TLS {
			if err := ca.certify(filepath.Join(spec.Dir, node.certificateFile()), node.Host); err != nil {
				return err
			}
		}
		if err := replace(spec.ConfigFile(node), config.Text()); err != nil {
			return err
		}
	}
	return nil
}

// CredsFile returns the path of a role's credentials.
func (s Spec) CredsFile(role bus.Role) string { return filepath.Join(s.Dir, string(role)+".creds") }

// ConfigFile returns the path of the configuration of one of the spec's nodes.
func (s Spec) ConfigFile(node Node) string {
	return filepath.Join(s.Dir, node.nameAmong(s.Nodes)+".conf")
}

// ServerURL returns the value for --server.
func (s Spec) ServerURL() string {
	scheme := "nats://"
	if s.TLS {
		scheme = "tls://"
	}
	var urls []string
	for _, node := range s.Nodes {
		urls = append(urls, scheme+address(node.Host, node.clientPort()))
	}
	return strings.Join(urls, ",")
}

// Secrets returns a credentials file and, since Generate writes all into one folder, those beside
// it that would open the bus too.
func Secrets(credsFile string) []string {
	dir := filepath.Dir(credsFile)
	secrets := []string{credsFile}
	entries, _ := os.ReadDir(dir) // what cannot be listed here cannot be listed by a turn either
	generated := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == routeSecretFile })
	for _, entry := range entries {
		name := entry.Name()
		kind := filepath.Ext(name)
		ofNode := generated && name != AuthorityFile &&
			slices.Contains([]string{".conf", ".pem", ".key", ".secret"}, kind)
		secret := kind == ".creds" || kind == ".nk" || ofNode
		if secret && entry.Type().IsRegular() && name != filepath.Base(credsFile) {
			secrets = append(secrets, filepath.Join(dir, name))
		}
	}
	return secrets
}

func fleetQueues(names []string) (queues []string, err error) {
	names = append([]string{events.DefaultQueue}, names...)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !events.ValidID(name) {
			return nil, fmt.Errorf("%q cannot name a queue: use up to 64 letters, digits, - and _", name)
		}
		for _, kind := range events.HostKinds {
			queues = append(queues, events.FleetQueue(kind, name))
		}
	}
	return queues, nil
}

// login makes the role's credentials if it has none, and returns what the servers need to know of them.
func (s Spec) login(role bus.Role, authority []byte) (conf.User, error) {
	content, err := keep(s.CredsFile(role), func() ([]byte, error) {
		key, err := nkeys.CreateUser()
		if err != nil {
			return nil, err
		}
		seed, err := key.Seed()
		return bus.FormatCredentials(role, seed, authority), err
	})
	if err != nil {
		return conf.User{}, err
	}
	key, err := nkeys.ParseDecoratedUserNKey(content)
	if err != nil {
		return conf.User{}, fmt.Errorf("%s is damaged; delete it to have a new one made: %w", s.CredsFile(role), err)
	}
	if !sameCertificate(content, authority) {
		return conf.User{}, fmt.Errorf("%s was made for other TLS settings: "+
			"delete it to have a new one made, or use a new folder", s.CredsFile(role))
	}
	if role == bus.Subscriber {
		seed, err := key.Seed()
		if err != nil {
			return conf.User{}, err
		}
		if err := replace(filepath.Join(s.Dir, SubscriberSeedFile), seed); err != nil {
			return conf.User{}, err
		}
	}
	public, err := key.PublicKey()
	return conf.User{PublicKey: public}, err
}

// keep returns a file's content, making the file first if it does not exist.
func keep(path string, create func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	content, err = create()
	if err != nil {
		return nil, err
	}
	return content, writeWhole(path, content, os.Link)
}

func fixed(content string) func() ([]byte, error) {
	return func() ([]byte, error) { return []byte(content), nil }
}

func replace(path string, content []byte) error { return writeWhole(path, content, os.Rename) }

// writeWhole writes a private file beside path, and then puts it in place.
func writeWhole(path string, content []byte, place func(from, to string) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return place(file.Name(), path)
}
