package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// NewAuthority returns a certificate authority that nobody trusts yet.
func NewAuthority(t testing.TB) tls.Certificate {
	t.Helper()
	return certify(t, &x509.Certificate{Subject: pkix.Name{CommonName: Unique("ca")}, IsCA: true, BasicConstraintsValid: true}, nil)
}

// Issue returns a certificate with a common name and, for a server, its addresses.
func Issue(t testing.TB, authority tls.Certificate, name string, addresses ...net.IP) tls.Certificate {
	t.Helper()
	return certify(t, &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: addresses}, &authority)
}

func certify(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// PEM is the text of one block.
func PEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// PairPEM is the text of a certificate and of its key.
func PairPEM(t testing.TB, pair tls.Certificate) (certificate, key string) {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	require.NoError(t, err)
	return PEM("CERTIFICATE", pair.Leaf.Raw), PEM("PRIVATE KEY", der)
}

// NewMutualTLSServer serves on loopback, under the authority and only to its clients.
func NewMutualTLSServer(t testing.TB, authority tls.Certificate, handler http.Handler) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{Issue(t, authority, "server", net.IPv4(127, 0, 0, 1))},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	server.TLS.ClientCAs.AddCert(authority.Leaf)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}
