package testrig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/dsfarm/dsfarm/internal/localconsul"
)

// ManagementToken may do anything on a SecureConsul.
const ManagementToken = "6f0d3c1e-8a52-4b7d-9c44-2e5a7b1d0f93" //nolint:gosec // for servers that last one test

// SecureConsul is a server that denies by default, and has an HTTPS port that
// demands a client certificate. The embedded Consul is the test's own way in:
// plain HTTP, with the management token.
type SecureConsul struct {
	*Consul
	// URL is the address of the HTTPS port.
	URL string
	// TLS names the files that a client needs.
	TLS api.TLSConfig
}

// StartSecureConsul makes a certificate authority, and starts a server that trusts only it.
func StartSecureConsul(t testing.TB) *SecureConsul {
	t.Helper()
	port, reservation, err := localconsul.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reservation.Close() })
	ca := issue(t, "ca", nil, x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	server := issue(t, "server", ca, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}})
	client := issue(t, "client", ca, x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	consul := StartConsul(t, WithToken(ManagementToken), WithConfig(fmt.Sprintf(`{
		"primary_datacenter": "dc1", "acl": {"enabled": true, "default_policy": "deny", "tokens": {"master": %q}},
		"ports": {"https": %d}, "verify_incoming_https": true, "ca_file": %q, "cert_file": %q, "key_file": %q}`,
		ManagementToken, port, ca.certFile, server.certFile, server.keyFile)))
	EventuallyNil(t, "Consul's ACLs to start", func() error {
		_, _, err := consul.Client.ACL().PolicyCreate(&api.ACLPolicy{Name: "nothing"}, nil)
		return err
	})
	return &SecureConsul{
		Consul: consul, URL: fmt.Sprintf("https://127.0.0.1:%d", port),
		TLS: api.TLSConfig{CAFile: ca.certFile, CertFile: client.certFile, KeyFile: client.keyFile},
	}
}

type identity struct {
	cert              *x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// issue writes a key and its certificate, which is self-signed if there is no signer.
func issue(t testing.TB, name string, signer *identity, cert x509.Certificate) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	cert.Subject, cert.NotBefore, cert.NotAfter = pkix.Name{CommonName: name}, time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	id := &identity{cert: &cert, key: key}
	if signer == nil {
		signer = id
	}
	write := func(kind string, der []byte, err error) string {
		path := filepath.Join(t.TempDir(), name+".pem")
		if err == nil {
			err = os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
	der, err := x509.CreateCertificate(rand.Reader, &cert, signer.cert, key.Public(), signer.key)
	id.certFile = write("CERTIFICATE", der, err)
	der, err = x509.MarshalECPrivateKey(key)
	id.keyFile = write("EC PRIVATE KEY", der, err)
	return id
}
