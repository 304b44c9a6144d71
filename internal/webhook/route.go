package webhook

import (
	"context"
	"net"
	"time"
)

// Route is the way to an endpoint's receiver, for gRPC to take.
type Route struct {
	Host   string  // with its port, if the URL has one
	Secure bool    // the caller must add TLS
	Tokens *Tokens // nil without oauth2
	// Dial looks the host up anew, and keeps to the endpoint's destinations and proxy.
	Dial func(context.Context) (net.Conn, error)
}

// Route is for an endpoint with a grpc:// or grpcs:// URL, which sends nothing itself.
func (e *Endpoint) Route() Route {
	target := e.dialer.target
	return Route{target.Host, target.Scheme == "grpcs", e.tokens, func(ctx context.Context) (net.Conn, error) {
		c, err := e.dialer.dial(ctx, time.Now().Add(e.timeout))
		if err != nil {
			return nil, err
		}
		return c.Conn, nil
	}}
}
