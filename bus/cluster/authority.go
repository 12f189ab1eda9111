package cluster

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"time"
)

const (
	// AuthorityFile holds the certificate that clients and nodes trust.
	AuthorityFile = "ca.pem"
	// authorityKeyFile signs the nodes' certificates. No node or client needs it.
	authorityKeyFile = "ca.key"

	authorityYears = 20
	// nodeDays is the longest life that macOS accepts in a server's certificate.
	nodeDays = 825
)

// An authority is the fleet's own certificate authority.
type authority struct {
	tls.Certificate
	pem []byte
}

func loadAuthority(dir string) (ca authority, err error) {
	path := filepath.Join(dir, authorityKeyFile)
	pair, err := keep(path, func() ([]byte, error) {
		return authority{}.issue(&x509.Certificate{
			Subject: pkix.Name{CommonName: "loopx fleet"}, NotAfter: time.Now().AddDate(authorityYears, 0, 0),
			IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		})
	})
	if err != nil {
		return ca, err
	}
	ca.Certificate, err = tls.X509KeyPair(pair, pair)
	if err != nil {
		return ca, fmt.Errorf("read %s: %w", path, err)
	}
	ca.pem = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw})
	_, err = keep(filepath.Join(dir, AuthorityFile), func() ([]byte, error) { return ca.pem, nil })
	return ca, err
}

// certify writes a fresh certificate and key for a node, which is a server to clients and also a client of its peers.
func (ca authority) certify(path, host string) error {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "loopx node"}, NotAfter: time.Now().AddDate(0, 0, nodeDays-1),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	pair, err := ca.issue(template)
	if err != nil {
		return err
	}
	return replace(path, pair)
}

// issue returns a certificate and its new key, in PEM. The zero authority issues a self-signed one.
func (ca authority) issue(template *x509.Certificate) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca.Leaf == nil {
		ca.Leaf = template
		ca.PrivateKey = key
	}
	template.NotBefore = time.Now().Add(-time.Hour) // Clocks differ.
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), err
}

// sameCertificate reports whether two texts hold the same certificate, or both none.
func sameCertificate(a, b []byte) bool {
	first, _ := pem.Decode(a)
	second, _ := pem.Decode(b)
	if first == nil || second == nil {
		return first == second
	}
	return bytes.Equal(first.Bytes, second.Bytes)
}
