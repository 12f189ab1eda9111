// Package conf writes nats-server configuration, in the JSON form that the server also reads.
package conf

import (
	"bytes"
	"encoding/json"
	"slices"
)

// SystemAccount is the server's own account. It has no users.
const SystemAccount = "SYS"

// Server is a whole configuration file.
type Server struct {
	Name          string    `json:"server_name,omitempty"`
	Listen        string    `json:"listen"`
	Advertise     string    `json:"client_advertise,omitempty"`
	Monitor       string    `json:"http,omitempty"`
	TLS           *TLS      `json:"tls,omitempty"`
	WriteDeadline string    `json:"write_deadline,omitempty"`
	JetStream     JetStream `json:"jetstream"`
	Cluster       *Cluster  `json:"cluster,omitempty"`
	SystemAccount string    `json:"system_account"`
	Accounts      Accounts  `json:"accounts"`
}

// TLS names a server's certificate files.
type TLS struct {
	Cert    string `json:"cert_file"`
	Key     string `json:"key_file"`
	CA      string `json:"ca_file"`
	Timeout int    `json:"timeout"`
}

// JetStream configures the store.
type JetStream struct {
	StoreDir     string `json:"store_dir"`
	SyncInterval string `json:"sync_interval"`
	MaxStore     int64  `json:"max_file_store,omitempty"`
	Limits       Limits `json:"limits"`
}

// Limits are JetStream's limits.
type Limits struct {
	Batch BatchLimits `json:"batch"`
}

// BatchLimits bound the atomic batches that may be open.
type BatchLimits struct {
	PerStream int `json:"max_inflight_per_stream"`
}

// Cluster joins a server to its peers.
type Cluster struct {
	Name          string   `json:"name"`
	Listen        string   `json:"listen"`
	Advertise     string   `json:"advertise"`
	Routes        []string `json:"routes"`
	WriteDeadline string   `json:"write_deadline,omitempty"`
	Authorization User     `json:"authorization"`
	TLS           *TLS     `json:"tls,omitempty"`
	PingInterval  string   `json:"ping_interval,omitempty"`
	PingMax       int      `json:"ping_max,omitempty"`
}

// User is a login: a name with a password, or a public key.
type User struct {
	Name        string       `json:"user,omitempty"`
	Password    string       `json:"password,omitempty"`
	PublicKey   string       `json:"nkey,omitempty"`
	Permissions *Permissions `json:"permissions,omitempty"`
}

// Permissions narrow what a user may do within its account.
type Permissions struct {
	Publish struct {
		Deny []string `json:"deny"`
	} `json:"publish"`
}

// DenyPublish allows everything but publishing on the subjects.
func DenyPublish(subjects ...string) *Permissions {
	var p Permissions
	p.Publish.Deny = subjects
	return &p
}

// Accounts holds accounts by name.
type Accounts map[string]*Account

// Account is a space of subjects that is closed but for its imports and exports.
type Account struct {
	JetStream bool              `json:"jetstream,omitempty"`
	Users     []User            `json:"users,omitempty"`
	Mappings  map[string]string `json:"mappings,omitempty"`
	Exports   []exported        `json:"exports,omitempty"`
	Imports   []imported        `json:"imports,omitempty"`
}

// Source is a subject in an account.
type Source struct {
	Account string `json:"account"`
	Subject string `json:"subject"`
}

type exported struct {
	Service      string `json:"service,omitempty"`
	Stream       string `json:"stream,omitempty"`
	ResponseType string `json:"response_type,omitempty"`
	Window       string `json:"response_threshold,omitempty"`
}

type imported struct {
	Service Source `json:"service,omitzero"`
	Stream  Source `json:"stream,omitzero"`
	To      string `json:"to"`
}

// ShareService lets an account send requests to from, by publishing on local.
// With a window, a request may get many answers, as long as they come that close together.
func (a Accounts) ShareService(from Source, account, local, window string) {
	export := exported{Service: from.Subject, Window: window}
	if window != "" {
		export.ResponseType = "stream"
	}
	a.share(from.Account, export, account, imported{Service: from, To: local})
}

// ShareStream lets an account hear, on local, what is published on from.
func (a Accounts) ShareStream(from Source, account, local string) {
	a.share(from.Account, exported{Stream: from.Subject}, account, imported{Stream: from, To: local})
}

func (a Accounts) share(exporter string, e exported, importer string, i imported) {
	if !slices.Contains(a[exporter].Exports, e) {
		a[exporter].Exports = append(a[exporter].Exports, e)
	}
	a[importer].Imports = append(a[importer].Imports, i)
}

// allowSlowClients is for a server on a network. Its deadline is for a whole write, however well that is going,
// and the default of 10 s is too short for a page of the log at 1 Mbit/s. Routes keep the default.
func (s *Server) allowSlowClients() {
	s.WriteDeadline = "60s"
	if s.Cluster != nil {
		s.Cluster = new(*s.Cluster)
		s.Cluster.WriteDeadline = "10s"
	}
}

// Text returns the content of the configuration file.
func (s Server) Text() []byte {
	if s.TLS != nil {
		s.allowSlowClients()
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // The server does not read \u escapes.
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s) // It holds only plain values.
	return text.Bytes()
}
