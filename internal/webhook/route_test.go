package webhook

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka/internal/subscription"
)

func TestARouteDialsThroughTheGuard(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	e, err := Destinations{}.New(newSpec(t, "grpc://"+server.Listener.Addr().String()), nil)
	require.NoError(t, err)
	require.NotNil(t, e.dialer.tcp.Control)
	e.dialer.tcp.Control = func(string, string, syscall.RawConn) error { return errForbidden }
	_, err = e.Route().Dial(t.Context())
	assert.ErrorIs(t, err, errForbidden)
}

func TestARouteKeepsWhatAServerSaysFirstInATunnel(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			defer c.Close()
			assert.NoError(t, say(c, "HTTP/1.1 200 OK\r\n\r\nafter "+r.Method))
		}
	}))
	defer proxy.Close()
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "other.test")
	e, err := New(newSpec(t, "grpc://receiver.test"), nil)
	require.NoError(t, err)
	require.Equal(t, &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}, e.dialer.proxy)
	c, err := e.Route().Dial(t.Context())
	require.NoError(t, err)
	defer c.Close()
	said, err := io.ReadAll(c)
	require.NoError(t, err)
	assert.Equal(t, "after CONNECT", string(said))
}

func newSpec(t *testing.T, address string) subscription.Spec {
	t.Helper()
	spec, err := subscription.Spec{URL: address}.Resolve("test", subscription.Broker{})
	require.NoError(t, err)
	return spec
}
