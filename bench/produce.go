package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pushka/pushka/internal/api"
	"github.com/pushka/pushka/internal/gc"
)

// produceScript has wrk post the standard record under many keys, and print one line of figures.
const produceScript = `
local requests, n = {}, 0
function init()
  for i = 1, 1000 do requests[i] = wrk.format('POST', nil, {['Pushka-Key'] = 'customer-' .. i}, '%s') end
end
function request() n = n %% 1000 + 1 return requests[n] end
function done(s, latency)
  local e = s.errors
  print('figures', s.requests, s.duration, latency:percentile(50), e.connect + e.read + e.write + e.status + e.timeout)
end`

// load is what one run of wrk saw, and what it cost the server.
type load struct{ rate, medianMillis, cpuMicros float64 }

// producing posts single records, beside the same server with nothing to do.
func (h *harness) producing(ctx context.Context) error {
	const topic = "produced"
	if err := h.fill(ctx, topic, 8, 0); err != nil {
		return err
	}
	script := filepath.Join(h.work, "produce.lua")
	if err := os.WriteFile(script, fmt.Appendf(nil, produceScript, orderJSON(0)), 0o600); err != nil {
		return err
	}
	address := freeAddress()
	fmt.Printf("\nOne record a call\n%-28s %12s %12s %12s %12s\n", "", "connections", "requests/s", "median ms", "CPU µs each")
	empty, err := h.post(ctx, "an empty handler", h.self("empty", address), script, "http://"+address+"/empty", goWarmUp)
	if err != nil {
		return err
	}
	serve := []string{filepath.Join(h.work, "pushka"), "serve", "--brokers", h.broker, "--listen", address, "--data", filepath.Join(h.work, "data", topic)}
	pushka, err := h.post(ctx, "Pushka", serve, script, "http://"+address+"/v1/topics/"+topic+"/records", javaWarmUp) // for the broker's sake
	if err != nil {
		return err
	}
	h.below("A lone call, ms", pushka[1].medianMillis, 2)
	h.atLeast("Producing to an empty handler", pushka[inFlight].rate/empty[inFlight].rate, 0.8)
	return nil
}

// post starts a server, and returns the median of three windows for each number of connections.
func (h *harness) post(ctx context.Context, name string, command []string, script, url string, warmUp time.Duration) (map[int]load, error) {
	server, err := startOnCore0(ctx, command)
	if err != nil {
		return nil, err
	}
	defer server.stop()
	time.Sleep(time.Second) // for it to listen
	loads := map[int]load{}
	for _, connections := range []int{inFlight, 1} {
		var runs []load
		for _, length := range []time.Duration{warmUp, h.window, h.window, h.window} {
			run, err := runWrk(ctx, server, script, url, connections, length)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			runs = append(runs, run)
		}
		slices.SortFunc(runs[1:], func(a, b load) int { return int(a.rate - b.rate) })
		median := runs[2]
		fmt.Printf("%-28s %12d %12.0f %12.2f %12.1f\n", name, connections, median.rate, median.medianMillis, median.cpuMicros)
		loads[connections] = median
	}
	return loads, nil
}

func runWrk(ctx context.Context, server *process, script, url string, connections int, length time.Duration) (load, error) {
	before, err := server.cpuSeconds()
	if err != nil {
		return load{}, err
	}
	output, err := exec.CommandContext(ctx, "wrk", "-t1", fmt.Sprint("-c", connections), fmt.Sprintf("-d%.0fs", max(length.Seconds(), 1)),
		"--timeout", "15s", "-s", script, url).CombinedOutput()
	var requests, micros, medianMicros, failures float64
	_, figures, _ := strings.Cut(string(output), "figures")
	if _, scanErr := fmt.Sscan(figures, &requests, &micros, &medianMicros, &failures); err != nil || scanErr != nil || failures > 0 {
		return load{}, fmt.Errorf("wrk or some of its requests failed:\n%s", output)
	}
	after, err := server.cpuSeconds()
	return load{1e6 * requests / micros, medianMicros / 1e3, 1e6 * (after.count - before.count) / requests}, err
}

// emptyHandler is the service's own server, guard and garbage collector's settings around a handler that does nothing.
func emptyHandler(args []string) error {
	gc.Tune()
	listener, err := net.Listen("tcp", args[1])
	if err != nil {
		return err
	}
	server, clients := api.NewServer(api.Config{
		Access: api.Access{Loopback: true}, Logger: slog.Default(), Others: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}),
	}, listener, nil)
	time.AfterFunc(lifetime, func() { _ = server.Close() })
	return server.Serve(clients)
}
