package testkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// givenPorts holds the addresses that ClosedPort has returned. A test may listen on its own later.
var givenPorts sync.Map

// ClosedPort is a loopback address that nothing listens on. It is below the ports
// that systems hand out, so no connection takes it meanwhile.
func ClosedPort(t testing.TB) (address string) {
	t.Helper()
	Await(t, "a free port", func() bool {
		address = fmt.Sprint("127.0.0.1:", 20_000+rand.N(12_000))
		if _, given := givenPorts.LoadOrStore(address, true); given {
			return false
		}
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
	return address
}

// Network makes connections that a test can cut or freeze.
type Network struct {
	mu    sync.Mutex
	down  bool
	links []*link
}

// link carries one connection through a pipe.
type link struct {
	near, far net.Conn
	frozen    chan struct{}
}

// Dial is for kgo.Dialer.
func (n *Network) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the test has cut the network")}
	}
	far, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	client, near := net.Pipe()
	l := &link{near, far, make(chan struct{})}
	n.links = append(n.links, l)
	go l.carry(near, far)
	go l.carry(far, near)
	return client, nil
}

// carry ends with either connection. Once frozen, it drops what comes.
func (l *link) carry(to, from net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		var out io.Writer = to
		select {
		case <-l.frozen:
			out = io.Discard
		default:
		}
		if _, writeErr := out.Write(buffer[:n]); err != nil || writeErr != nil {
			_, _ = l.near.Close(), l.far.Close()
			return
		}
	}
}

// SetDown cuts every connection and refuses new ones, or allows them again.
func (n *Network) SetDown(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down = down; down {
		for _, l := range n.links {
			_ = l.far.Close()
		}
		n.links = nil
	}
}

// Freeze leaves the present connections open and silent for good.
func (n *Network) Freeze() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		close(l.frozen)
	}
	n.links = nil
}

// Proxy listens on loopback, and carries each connection through the network to a server.
func (n *Network) Proxy(t testing.TB, server string) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var carrying sync.WaitGroup
	pour := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	carrying.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { _ = near.Close() })
			if far, err := n.Dial(t.Context(), "tcp", server); err != nil {
				_ = near.Close()
			} else {
				carrying.Go(func() { pour(far, near) })
				carrying.Go(func() { pour(near, far) })
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		carrying.Wait()
	})
	return listener.Addr().String()
}
