package api

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// clients is a listener that bounds its connections, and the requests under way
// on them. A connection over the limit displaces the one that has gone longest
// with no admitted request, so clients that say nothing cannot lock others out.
type clients struct {
	net.Listener
	maxConnections, maxRequests int // the first is the greater

	mu       sync.Mutex
	waiting  []*client // with no admitted request, the longest first
	requests int
}

func newClients(listener net.Listener, connections, requests int) *clients {
	return &clients{Listener: listener, maxConnections: connections, maxRequests: requests}
}

func (cs *clients) Accept() (net.Conn, error) {
	conn, err := cs.Listener.Accept()
	if err != nil {
		return nil, err
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := &client{TCPConn: conn.(*net.TCPConn), clients: cs}
	if cs.waiting = append(cs.waiting, c); len(cs.waiting)+cs.requests > cs.maxConnections {
		_ = cs.waiting[0].close()
	}
	return c, nil
}

// admit refuses a request at once if too many are under way.
func (cs *clients) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(clientKey{}).(*client)
		if !cs.begin(c) {
			writeRefusal(w, http.StatusTooManyRequests, fmt.Errorf("the limit of %d requests at once is reached; try again shortly", cs.maxRequests))
			return
		}
		defer cs.end(c)
		next.ServeHTTP(w, r)
	})
}

func (cs *clients) begin(c *client) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.requests >= cs.maxRequests {
		return false
	}
	cs.requests++
	cs.stopWaiting(c)
	return true
}

func (cs *clients) end(c *client) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.requests--; !c.closed {
		cs.waiting = append(cs.waiting, c)
	}
}

func (cs *clients) stopWaiting(c *client) {
	cs.waiting = slices.DeleteFunc(cs.waiting, func(other *client) bool { return other == c })
}

// client is one connection.
type client struct {
	*net.TCPConn
	clients *clients
	closed  bool // under clients.mu
}

// Write times each write, not the whole request: a reply may wait for a long drain.
func (c *client) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return c.TCPConn.Write(p)
}

func (c *client) Close() error {
	c.clients.mu.Lock()
	defer c.clients.mu.Unlock()
	return c.close()
}

func (c *client) close() error {
	c.closed = true
	c.clients.stopWaiting(c)
	return c.TCPConn.Close()
}

type clientKey struct{}

func withClient(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, clientKey{}, conn)
}
