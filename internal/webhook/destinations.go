package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/internal/subscription"
)

// Destinations is where the subscriptions of an API's callers may send. The
// zero value allows all but link-local and cloud metadata addresses.
type Destinations struct{ allowed []destination }

type destination struct {
	host string // "*.example.com" is every name under that one
	port string // empty is any
}

// AllowOnly narrows the destinations to hosts, each a name, *.name or address,
// with or without a port. An empty list narrows nothing.
func AllowOnly(hosts []string) (ds Destinations, _ error) {
	for _, given := range hosts {
		hostPort, err := httpguts.PunycodeHostPort(strings.TrimSpace(given))
		u, invalid := url.Parse("//" + hostPort)
		if err != nil || invalid != nil || u.Host != hostPort || u.Hostname() == "" || strings.Contains(strings.TrimPrefix(hostPort, "*."), "*") ||
			strings.Contains(u.Hostname(), ":") && hostPort[0] != '[' {
			return ds, fmt.Errorf("entry %d is not a host; write it as hooks.example.com, *.example.com, 10.0.0.7:9000 or [::1]", len(ds.allowed)+1)
		}
		ds.allowed = append(ds.allowed, destination{normalHost(u.Hostname()), u.Port()})
	}
	return ds, nil
}

// New is the package's New, for an endpoint that keeps to the destinations.
func (ds Destinations) New(spec subscription.Spec, dialect Dialect) (*Endpoint, error) {
	e, err := New(spec, dialect)
	if err != nil {
		return nil, err
	}
	target := e.dialer.target
	port := cmp.Or(target.Port(), defaultPorts[target.Scheme])
	if err := ds.check(target.Hostname(), port); err != nil {
		return nil, refuse.Field("url", "%v", err)
	}
	// A proxy or an ingress may route by this header, and not by the URL.
	if host, given := HeaderOf(spec, "Host"); given {
		named := url.URL{Host: host}
		if err := ds.check(named.Hostname(), cmp.Or(named.Port(), port)); err != nil {
			return nil, refuse.Field("headers.Host", "%v", err)
		}
	}
	e.dialer.guard()
	if e.tokens, err = ds.NewTokens(spec); err != nil {
		return nil, err
	}
	return e, nil
}

// NewTokens returns the tokens of a resolved subscription, or nil if it has no
// oauth2. Their issuer keeps to the destinations. It does no I/O.
func (ds Destinations) NewTokens(spec subscription.Spec) (*Tokens, error) {
	tokens, err := newTokens(spec)
	if tokens == nil {
		return nil, err
	}
	d := tokens.issuer.dialer
	if err := ds.check(d.target.Hostname(), cmp.Or(d.target.Port(), defaultPorts[d.target.Scheme])); err != nil {
		return nil, refuse.Field("oauth2.tokenUrl", "%v", err)
	}
	d.guard()
	return tokens, nil
}

func (d *dialer) guard() {
	if d.proxy == nil { // whose address is the operator's choice
		d.tcp.Control = checkDialled
	}
}

func (ds Destinations) check(host, port string) error {
	if len(ds.allowed) > 0 && !slices.ContainsFunc(ds.allowed, func(d destination) bool { return d.matches(normalHost(host), port) }) {
		return errors.New("this host and port are not among the service's --allow-destination; choose one that is, or have it added")
	}
	return checkHost(host)
}

func (d destination) matches(host, port string) bool {
	suffix, isWildcard := strings.CutPrefix(d.host, "*")
	// An IPv6 address can end in any text, as its zone.
	isUnder := isWildcard && strings.HasSuffix(host, suffix) && !strings.Contains(host, ":")
	return (host == d.host || isUnder) && (d.port == "" || d.port == port)
}
