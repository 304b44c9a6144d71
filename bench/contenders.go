package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/pushka/pushka"
)

// contenders are the ones that this binary plays itself, as "bench NAME BROKER
// TOPIC [URL]". Each runs until it is killed, or for lifetime.
var contenders = map[string]func(args []string) error{
	"baseline": baseline,
	"empty":    emptyHandler,
	"handler": inProcess("handler", func(cfg pushka.Config, handled *atomic.Int64) (*pushka.Consumer, error) {
		return pushka.New(cfg, func(context.Context, *pushka.Record) error {
			handled.Add(1)
			return nil
		})
	}),
	"json": inProcess("json", func(cfg pushka.Config, handled *atomic.Int64) (*pushka.Consumer, error) {
		return pushka.NewTyped(cfg, pushka.KeyValue(pushka.String, pushka.JSON[order]), func(context.Context, pushka.Typed[string, order]) error {
			handled.Add(1)
			return nil
		})
	}),
	"listener": inProcess("listener", func(cfg pushka.Config, handled *atomic.Int64) (*pushka.Consumer, error) {
		return pushka.NewListener(cfg, func(_ context.Context, records []*pushka.Record) pushka.Response {
			handled.Add(int64(len(records)))
			return pushka.ContinueAndCommit
		})
	}),
}

const lifetime = 2 * time.Minute

// inProcess runs a consumer, and prints its count for the harness.
func inProcess(group string, build func(pushka.Config, *atomic.Int64) (*pushka.Consumer, error)) func([]string) error {
	return func(args []string) error {
		ctx, cancel := context.WithTimeout(context.Background(), lifetime)
		defer cancel()
		var handled atomic.Int64
		consumer, err := build(pushka.Config{Brokers: args[:1], Topics: args[1:2], Group: group, Start: pushka.Earliest}, &handled)
		if err != nil {
			return err
		}
		if err := consumer.Start(ctx); err != nil {
			return err
		}
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			fmt.Println(handled.Load(), time.Since(began).Nanoseconds())
		}
		return consumer.Wait(context.Background())
	}
}

// baseline is what one would write in an afternoon: no order, commits, retries or headers.
func baseline(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), lifetime)
	defer cancel()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(args[0]), kgo.ConsumeTopics(args[1]))
	if err != nil {
		return err
	}
	defer consumer.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: inFlight, DisableCompression: true}}
	values := make(chan []byte, 4096)
	workers, ctx := errgroup.WithContext(ctx)
	for range inFlight {
		workers.Go(func() error {
			for value := range values {
				resp, err := client.Post(args[2], "application/json", bytes.NewReader(value))
				if err != nil {
					return err
				}
				_ = resp.Body.Close()
			}
			return nil
		})
	}
	for ctx.Err() == nil {
		consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			select {
			case values <- r.Value:
			case <-ctx.Done():
			}
		})
	}
	close(values)
	return workers.Wait()
}
