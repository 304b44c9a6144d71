package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pushka/pushka/internal/service"
)

const (
	idleSubscriptions = 1000
	idleWindow        = 30 * time.Second
	scrapeInterval    = 15 * time.Second
)

// idle measures what subscriptions cost while nothing is written, and how soon they run after a restart.
func (h *harness) idle(ctx context.Context) error {
	fmt.Printf("\n%d idle subscriptions\n", idleSubscriptions)
	if err := h.fill(ctx, "idle", 3, 0); err != nil {
		return err
	}
	api := "http://" + freeAddress()
	command := []string{filepath.Join(h.work, "pushka"), "serve", "--brokers", h.broker, "--listen", api[len("http://"):], "--data", filepath.Join(h.work, "data", "idle")}
	p, err := startOnCore0(ctx, command)
	if err != nil {
		return err
	}
	defer func() { p.stop() }()
	var puts errgroup.Group
	puts.SetLimit(8)
	for i := range idleSubscriptions {
		puts.Go(func() error {
			return put(ctx, fmt.Sprint(api, "/v1/subscriptions/idle-", i), `{"topics": ["idle"], "url": "http://127.0.0.1:1"}`)
		})
	}
	if err := cmp.Or(puts.Wait(), awaitAllRunning(ctx, api)); err != nil {
		return err
	}
	firstPeak, err := p.peakMB()
	if err != nil {
		return err
	}

	p.terminate()
	restarted := time.Now()
	if p, err = startOnCore0(ctx, command); err != nil {
		return err
	}
	if err := awaitAllRunning(ctx, api); err != nil {
		return err
	}
	h.below("Seconds until all run after a restart", time.Since(restarted).Seconds(), 10)

	time.Sleep(scrapeInterval)
	before, beforeErr := p.cpuSeconds()
	for range idleWindow / scrapeInterval {
		if err := get(api+"/metrics", nil); err != nil {
			return err
		}
		time.Sleep(scrapeInterval)
	}
	after, afterErr := p.cpuSeconds()
	peak, err := p.peakMB()
	h.below("CPU with metrics scraped, % of a core", 100*rate(before, after), 5)
	h.below("Peak MB", max(firstPeak, peak), 300)
	return cmp.Or(beforeErr, afterErr, err)
}

func awaitAllRunning(ctx context.Context, api string) error {
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		var all struct{ Statuses []service.Status }
		if get(api+"/v1/status", &all) == nil && len(all.Statuses) == idleSubscriptions &&
			!slices.ContainsFunc(all.Statuses, func(s service.Status) bool { return s.State != service.Running || len(s.Partitions) == 0 }) {
			return nil
		}
	}
	return ctx.Err()
}

// get decodes a JSON reply, or with a nil target only reads it.
func get(url string, target any) error {
	resp, err := http.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	switch {
	case resp.StatusCode != http.StatusOK:
		return fmt.Errorf("GET %s: %s", url, resp.Status)
	case err != nil || target == nil:
		return err
	}
	return json.Unmarshal(body, target)
}
