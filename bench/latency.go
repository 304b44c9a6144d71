package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/pushka/pushka"
)

const latencyWindow = 4 * time.Second

// spread is of delays, in milliseconds.
type spread struct{ median, p99 float64 }

func spreadOf(millis []float64) spread { return spread{median(millis), quantile(millis, 0.99)} }

// latency times records from their producer to the code that uses them.
func (h *harness) latency(ctx context.Context) error {
	heading("Latency at 1,000 records a second", "Round", "To", "Median ms", "p99 ms")
	ways := []struct {
		name string
		time func(topic) (spread, error)
	}{
		{"a bare consumer", func(t topic) (spread, error) { return timeInProcess(ctx, h.self("", "timed-bare", job{topic: t})) }},
		{"a handler", func(t topic) (spread, error) { return timeInProcess(ctx, h.self("", "timed-handler", job{topic: t})) }},
		{"an HTTP receiver", func(t topic) (spread, error) { return timeOverHTTP(ctx, t, h.service) }},
	}
	if err := h.whileLive(ctx, func(topic) error { return sleep(ctx, javaWarmUp/2) }); err != nil { // for the broker's sake
		return err
	}
	medians, p99s := make([][]float64, len(ways)), make([][]float64, len(ways))
	for round := range h.rounds {
		var bare spread
		for i, way := range ways {
			var s spread
			if err := h.whileLive(ctx, func(t topic) (err error) { s, err = way.time(t); return err }); err != nil {
				return fmt.Errorf("%s: %w", way.name, err)
			}
			if fmt.Printf("| %d | %s | %.2f | %.2f |\n", round+1, way.name, s.median, s.p99); i == 0 {
				bare = s
			}
			medians[i], p99s[i] = append(medians[i], s.median-bare.median), append(p99s[i], s.p99-bare.p99)
		}
	}
	for i := 1; i < len(ways); i++ {
		h.below("Median ms added, to "+ways[i].name, median(medians[i]), 0.25)
		h.below("p99 ms added, to "+ways[i].name, median(p99s[i]), 2)
	}
	if h.alone {
		return nil
	}
	return h.whileLive(ctx, func(t topic) error {
		s, err := timeOverHTTP(ctx, t, func(j job) contender { return h.peer(overHTTP, j) })
		fmt.Printf("Parallel Consumer to that receiver: median %.2f ms, p99 %.2f ms\n", s.median, s.p99)
		return err
	})
}

func timeInProcess(ctx context.Context, c contender) (s spread, _ error) {
	p, stop, err := c.start(ctx, newGroup())
	if err != nil {
		return s, err
	}
	defer stop()
	if err := await(ctx, func() (bool, error) { return p.lastLine() != "", nil }); err != nil {
		return s, err
	}
	_, err = fmt.Sscan(p.lastLine(), &s.median, &s.p99)
	return s, err
}

func timeOverHTTP(ctx context.Context, t topic, pusher func(job) contender) (spread, error) {
	var d delays
	receiver, err := startReceiver(d.answer)
	if err != nil {
		return spread{}, err
	}
	defer receiver.stop()
	_, stop, err := pusher(job{topic: t, url: receiver.url()}).start(ctx, newGroup())
	if err != nil {
		return spread{}, err
	}
	defer stop()
	millis, err := d.over(ctx, latencyWindow)
	if err != nil {
		return spread{}, err
	}
	return spreadOf(millis), nil
}

// timed prints the spread of what consume reports.
func timed(ctx context.Context, consume func(context.Context, *delays) error) error {
	var d delays
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return consume(ctx, &d) })
	both.Go(func() error {
		millis, err := d.over(ctx, latencyWindow)
		if err == nil {
			s := spreadOf(millis)
			fmt.Println(s.median, s.p99)
		}
		return err
	})
	return both.Wait()
}

func timedBare(ctx context.Context, p part) error {
	return timed(ctx, func(ctx context.Context, d *delays) error {
		return consumeBare(ctx, p, func(r *kgo.Record) { d.arrived(r.Value) })
	})
}

func timedHandler(ctx context.Context, p part) error {
	return timed(ctx, func(ctx context.Context, d *delays) error {
		consumer, err := pushka.New(p.cfg, func(_ context.Context, r *pushka.Record) error {
			d.arrived(r.Value)
			return nil
		})
		if err != nil {
			return err
		}
		return consumer.Run(ctx)
	})
}
