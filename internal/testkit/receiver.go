package testkit

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Request is one that a Receiver got.
type Request struct {
	*http.Request
	Body []byte
}

// Receiver is an HTTP server that keeps what it gets.
type Receiver struct {
	*httptest.Server
	t        testing.TB
	mu       sync.Mutex
	requests []Request
}

// NewReceiver answers with the status that answer returns, or with 204 if that is nil.
func NewReceiver(t testing.TB, answer func(Request, http.Header) int) *Receiver {
	t.Helper()
	r := &Receiver{t: t}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		r.mu.Lock()
		r.requests = append(r.requests, Request{req, body})
		r.mu.Unlock()
		status := http.StatusNoContent
		if answer != nil {
			status = answer(Request{req, body}, w.Header())
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(func() {
		r.CloseClientConnections()
		r.Close()
	})
	return r
}

// Requests returns what has come so far.
func (r *Receiver) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.requests)
}

// Await returns the requests once there are at least n.
func (r *Receiver) Await(n int) []Request {
	r.t.Helper()
	Await(r.t, "requests", func() bool { return len(r.Requests()) >= n })
	return r.Requests()
}
