package bus

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

const roleLabel = "loopx role:"

// FormatCredentials returns a role's credentials file. NATS clients read it as an nkey seed file,
// and as a CA file if authority, a PEM certificate, is given.
func FormatCredentials(role Role, seed, authority []byte) []byte {
	return fmt.Appendf(nil, "%s %s\nWhoever holds this file can act in that role.\n\n%s\n\n%s",
		roleLabel, role, seed, authority)
}

func readCredentials(path string) ([]byte, error) {
	const most = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, most+1))
	if len(content) > most {
		return nil, fmt.Errorf("%s is over 1 MiB, which no credentials file is: give one from `loopx fleet init`", path)
	}
	return content, err
}

// loadCredentials reads a file made by FormatCredentials, or a standard .creds file. With the latter,
// or none, the process tries whatever an operator may, and the server has the last word.
func loadCredentials(path string) (Role, []nats.Option, error) {
	if path == "" {
		return Operator, nil, nil
	}
	content, err := readCredentials(path)
	if err != nil {
		return "", nil, fmt.Errorf("read --creds: %w", err)
	}
	key, err := nkeys.ParseDecoratedUserNKey(content)
	if err != nil {
		return "", nil, fmt.Errorf("%s is not a credentials file: "+
			"give --creds one from `loopx fleet init`, or a NATS .creds file: %w", path, err)
	}
	public, err := key.PublicKey()
	if err != nil {
		return "", nil, err
	}
	role := Operator
	options := []nats.Option{nats.UserCredentials(path)}
	if _, rest, ours := strings.Cut(string(content), roleLabel); ours {
		name, _, _ := strings.Cut(rest, "\n")
		role = Role(strings.TrimSpace(name))
		options = []nats.Option{nats.Nkey(public, key.Sign)}
	}
	if !slices.Contains(Roles, role) {
		return "", nil, fmt.Errorf("%s names the unknown role %q", path, role)
	}
	roots := x509.NewCertPool()
	if found := roots.AppendCertsFromPEM(content); found {
		options = append(options, nats.Secure(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}))
	}
	return role, options, nil
}
