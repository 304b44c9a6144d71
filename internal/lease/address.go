package lease

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/internal/usertext"
)

var schemes = map[string]struct {
	kind, port string
	secure     bool
}{
	"nats": {"nats", "4222", false}, "tls": {"nats", "4222", true},
	"amqp": {"rabbitmq", "5672", false}, "amqps": {"rabbitmq", "5671", true},
	"redis": {"redis", "6379", false}, "rediss": {"redis", "6379", true},
}

// Kinds lists the kinds of broker, each named as its package under source.
var Kinds = []string{"nats", "rabbitmq", "redis"}

// KindOf returns the kind of broker that a URL is of, or "".
func KindOf(address string) string {
	if scheme, _, isURL := strings.Cut(strings.TrimSpace(address), "://"); isURL {
		return schemes[strings.ToLower(scheme)].kind
	}
	return ""
}

const (
	defaultLease  = 15 * time.Second
	shortestLease = time.Second
	longestLease  = time.Hour
)

var commonParameters = []string{"ca", "cert", "key", "lease"}

// Address is one server.
type Address struct {
	Scheme, Host string // which has its port
	User         *url.Userinfo
	Path         string // decoded, and without its first slash
	Parameters   url.Values
	// Lease is how long the broker waits for a silent consumer, and Pushka for a silent broker.
	Lease time.Duration
}

// String has no credentials.
func (a Address) String() string { return a.Scheme + "://" + a.Host }

// parseAddress quotes nothing in its errors that may be part of a password.
func parseAddress(text string, d *Driver) (Address, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || strings.Contains(text, "#") || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return Address{}, errors.New("is not a URL like amqp://user:password@host:5672; percent-encode any of @ / ? # % and spaces in a password or path")
	}
	port := cmp.Or(u.Port(), schemes[u.Scheme].port)
	a := Address{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), port), User: u.User, Path: strings.TrimPrefix(u.Path, "/"), Lease: defaultLease}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return a, errors.New("has a port that is not from 1 to 65535")
	}
	if a.Parameters, err = url.ParseQuery(u.RawQuery); err != nil {
		return a, fmt.Errorf("%s has a query that is not name=value&name=value", a)
	}
	known := slices.Concat(commonParameters, d.Parameters)
	for _, name := range slices.Sorted(maps.Keys(a.Parameters)) {
		if !slices.Contains(known, name) || len(a.Parameters[name]) > 1 {
			return a, fmt.Errorf("%s: the parameter %.30q is unknown or repeated; there are %s", a, name, strings.Join(known, ", "))
		}
	}
	if a.Parameters.Has("lease") {
		if a.Lease, err = time.ParseDuration(a.Parameters.Get("lease")); err != nil || a.Lease < shortestLease || a.Lease > longestLease {
			return a, fmt.Errorf("%s: lease must be a time from 1s to 1h", a)
		}
	}
	_, err = a.TLS()
	return a, err
}

// TLS is nil for a plain connection. It reads its files each time, so that a new
// connection has the latest certificates.
func (a Address) TLS() (*tls.Config, error) {
	ca, cert, key := a.Parameters.Get("ca"), a.Parameters.Get("cert"), a.Parameters.Get("key")
	switch secure := schemes[a.Scheme].secure; {
	case !secure && ca+cert+key != "":
		return nil, fmt.Errorf("%s: ca, cert and key are for TLS; begin the URL with tls://, amqps:// or rediss://", a)
	case !secure:
		return nil, nil
	case (cert == "") != (key == ""):
		return nil, fmt.Errorf("%s: cert and key go together; give both", a)
	}
	pems := map[string][]byte{}
	for _, file := range []string{ca, cert, key} {
		if file != "" {
			data, err := os.ReadFile(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", a, err)
			}
			pems[file] = usertext.UTF8(data)
		}
	}
	config := new(tls.Config)
	config.ServerName, _, _ = net.SplitHostPort(a.Host)
	if ca != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pems[ca]) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", a, ca)
		}
	}
	if cert != "" {
		pair, err := tls.X509KeyPair(pems[cert], pems[key])
		if err != nil {
			return nil, fmt.Errorf("%s: %s and %s: %w; give a PEM certificate and its unencrypted key", a, cert, key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func parseAddresses(urls []string) (*Driver, []Address, error) {
	kind := KindOf(urls[0])
	d := drivers[kind]
	if d == nil {
		return nil, nil, refuse.Field("brokers", `%s is not linked in; add import _ "github.com/pushka/pushka/source/%[1]s"`, kind)
	}
	addresses := make([]Address, len(urls))
	for i, text := range urls {
		if KindOf(text) != kind {
			return nil, nil, refuse.Field("brokers", "the first is a URL of %s, so each must be", kind)
		}
		var err error
		if addresses[i], err = parseAddress(text, d); err != nil {
			return nil, nil, refuse.Field("brokers", "%v", err)
		}
		if addresses[i].Lease != addresses[0].Lease {
			return nil, nil, refuse.Field("brokers", "each URL must have the same lease")
		}
	}
	return d, addresses, nil
}
