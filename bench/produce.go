package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/pushka/pushka/internal/api"
	"github.com/pushka/pushka/internal/gc"
)

// producing posts single records, beside the same server with nothing to do.
func (h *harness) producing(ctx context.Context) error {
	address := freeAddress()
	empty, stop, err := h.self("", "empty-server", job{url: "http://" + address}).start(ctx, "")
	if err != nil {
		return err
	}
	defer stop()
	pushka, err := h.serve(ctx, oneCore, "produce")
	if err != nil {
		return err
	}
	defer pushka.stop()
	if err := cmp.Or(h.fill(ctx, topic{name: "produced"}), awaitListening(ctx, address)); err != nil {
		return err
	}
	heading("Producing, one record a call", "Server", "Calls a second", "CPU µs each", "A lone call, ms")
	ours, lone, err := h.post(ctx, "Pushka", pushka.process, pushka.url+"/v1/topics/produced/records", javaWarmUp) // for the broker's sake
	if err != nil {
		return err
	}
	theirs, _, err := h.post(ctx, "An empty handler", empty, "http://"+address+"/empty", goWarmUp)
	if err != nil {
		return err
	}
	h.below("A lone call, ms", lone.medianMillis, 2)
	h.atLeast("Producing to an empty handler", ours.rate/theirs.rate, 0.8)
	return nil
}

// post loads a server through many connections, and then through one.
func (h *harness) post(ctx context.Context, name string, server *process, url string, warmUp time.Duration) (many, lone load, _ error) {
	_, warmErr := h.load(ctx, server, url, inFlight, warmUp)
	many, manyErr := h.load(ctx, server, url, inFlight, h.window)
	lone, loneErr := h.load(ctx, server, url, 1, h.window)
	fmt.Printf("| %s | %.0f | %.1f | %.2f |\n", name, many.rate, many.cpuMicros, lone.medianMillis)
	return many, lone, cmp.Or(warmErr, manyErr, loneErr)
}

// emptyServer is the service's own server, guard and garbage collector's settings around a handler that does nothing.
func emptyServer(ctx context.Context, p part) error {
	gc.Tune()
	listener, err := net.Listen("tcp", strings.TrimPrefix(p.url, "http://"))
	if err != nil {
		return err
	}
	server, clients := api.NewServer(api.Config{
		Access: api.Access{Loopback: true}, Logger: slog.Default(), Others: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	}, listener, nil)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.Serve(clients)
}
