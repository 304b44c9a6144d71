package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// wrk posts to nginx with no Kafka, which shows the machine's limit.
func (h *harness) wrk() contender {
	return contender{count: h.nginx.requests, warmUp: goWarmUp, start: func(ctx context.Context, _ string) (*process, func(), error) {
		script, err := h.writeScript("wrk.method = 'POST'\nwrk.body = '%s'\n", string(orderJSON(0)))
		if err != nil {
			return nil, nil, err
		}
		p, err := start(ctx, oneCore, "wrk", "-t1", fmt.Sprint("-c", inFlight), fmt.Sprintf("-d%.0fs", lifetime.Seconds()), "-s", script, h.nginx.url)
		return p, p.stop, err
	}}
}

// writeScript puts a body into a script for wrk, and returns its file.
func (h *harness) writeScript(format, body string) (string, error) {
	file := filepath.Join(h.work, "wrk.lua")
	return file, os.WriteFile(file, fmt.Appendf(nil, format, body), 0o600)
}

// produceScript has wrk post a body under many keys, and print one line of figures.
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

// poster is what to post, and to which server.
type poster struct {
	server    *process
	url, body string
}

// load is what one run of wrk saw, and what it cost the server.
type load struct{ rate, medianMillis, cpuMicros float64 }

func (h *harness) load(ctx context.Context, p poster, connections int, length time.Duration) (load, error) {
	script, err := h.writeScript(produceScript, p.body)
	if err != nil {
		return load{}, err
	}
	before, err := p.server.cpuSeconds()
	if err != nil {
		return load{}, err
	}
	output, err := exec.CommandContext(ctx, "wrk", "-t1", fmt.Sprint("-c", connections), fmt.Sprintf("-d%.0fs", max(length.Seconds(), 1)),
		"--timeout", "15s", "-s", script, p.url).CombinedOutput()
	var requests, micros, medianMicros, failures float64
	_, figures, _ := strings.Cut(string(output), "figures")
	if _, scanErr := fmt.Sscan(figures, &requests, &micros, &medianMicros, &failures); err != nil || scanErr != nil || failures > 0 {
		return load{}, fmt.Errorf("wrk or some of its requests failed:\n%s", output)
	}
	after, err := p.server.cpuSeconds()
	return load{1e6 * requests / micros, medianMicros / 1e3, 1e6 * (after.count - before.count) / requests}, err
}
