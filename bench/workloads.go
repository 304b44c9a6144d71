package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"
)

const (
	standardTopic = "standard"
	inFlight      = 128
	slots         = 1000
	goWarmUp      = 2 * time.Second
	javaWarmUp    = 20 * time.Second
)

// http is the standard workload: one request for each record, to nginx.
func (h *harness) http(ctx context.Context) error {
	nginx, err := h.startNginx(ctx)
	if err != nil {
		return err
	}
	defer nginx.stop()
	if err := h.fill(ctx, "replies", 8, 0); err != nil {
		return err
	}
	batches := h.service("batches", standardTopic, nginx.url+"batch", inFlight, `, "batch": {"maxRecords": 500}`)
	batches.name, batches.warmUp, batches.window = "Pushka, batches of 500", time.Second, h.window/2
	replies := h.service("replies", standardTopic, nginx.url+"reply", inFlight, `, "reply": {"topic": "replies"}`)
	replies.name = "Pushka, with reply"
	fmt.Printf("\nOne request a record, %d in flight\n", inFlight)
	results, err := h.compare(ctx, "requests/s", nginx.requests,
		h.service("standard", standardTopic, nginx.url, inFlight, ""),
		h.peer(standardTopic, nginx.url),
		contender{name: "franz-go and net/http", warmUp: goWarmUp, command: h.self("baseline", standardTopic, nginx.url)},
		contender{name: "wrk, with no Kafka", warmUp: goWarmUp, command: []string{"wrk", "-t1", fmt.Sprint("-c", inFlight), "-d60s", "-s", nginx.wrkScript, nginx.url}},
		batches, replies,
	)
	if err != nil {
		return err
	}
	pushka, peer, baseline := results[0], results[1], results[2]
	h.atLeast("Batches of 500 to single requests", results[4].committed/pushka.rate, 5)
	h.atLeast("With reply to without", results[5].rate/pushka.rate, 0.5)
	h.atLeast("Pushka to Parallel Consumer", pushka.rate/peer.rate, 3)
	h.atLeast("Pushka to the baseline", pushka.rate/baseline.rate, 1.6)
	h.below("Pushka's peak memory, MB", pushka.peakMB, 100)
	h.atLeast("Pushka's commits to its requests", pushka.committed/pushka.rate, 0.9)
	h.atLeast("Parallel Consumer to the baseline (its set-up)", peer.rate/baseline.rate, 0.4)
	return nil
}

// slots measures how well slow answers are overlapped.
func (h *harness) slots(ctx context.Context) error {
	const topic = "slots"
	if err := h.fill(ctx, topic, 3, 1_000_000); err != nil {
		return err
	}
	receiver := startSlowReceiver()
	defer receiver.Close()
	fmt.Printf("\n%d slots on 3 partitions; answers take 100 ms, and 1 in 100 takes 2 s\n", slots)
	pushka := h.service(topic, topic, receiver.URL+"/", slots, "")
	pushka.warmUp = 5 * time.Second
	results, err := h.compare(ctx, "slots busy", receiver.busySeconds, pushka, h.peer(topic, receiver.URL+"/"))
	if err != nil {
		return err
	}
	h.atLeast("Pushka's slots busy, %", 100*results[0].rate/slots, 95)
	return nil
}

// library measures the engine alone, with handlers that do next to nothing.
func (h *harness) library(ctx context.Context) error {
	fmt.Println("\nIn process, with key order and commits")
	own := func(name, mode string) contender {
		return contender{name: name, warmUp: 500 * time.Millisecond, window: h.window / 4, group: mode, command: h.self(mode, standardTopic)}
	}
	results, err := h.compare(ctx, "records/s", nil,
		own("Pushka, empty handler", "handler"), h.peer(standardTopic),
		own("Pushka, JSON handler", "json"), own("Pushka, listener", "listener"))
	if err != nil {
		return err
	}
	h.atLeast("Pushka's handler to Parallel Consumer", results[0].rate/results[1].rate, 5)
	return nil
}

// service is "pushka serve" with one subscription, at its defaults but for
// the concurrency and any further fields, each after a comma.
func (h *harness) service(name, topic, url string, concurrency int, fields string) contender {
	address := freeAddress()
	return contender{
		name: "Pushka", warmUp: goWarmUp, group: name,
		command: []string{filepath.Join(h.work, "pushka"), "serve", "--brokers", h.broker, "--listen", address, "--data", filepath.Join(h.work, "data", name)},
		setUp: func(ctx context.Context) error {
			return put(ctx, "http://"+address+"/v1/subscriptions/"+name,
				fmt.Sprintf(`{"topics": [%q], "url": %q, "start": "earliest", "concurrency": %d%s}`, topic, url, concurrency, fields))
		},
	}
}

func (h *harness) peer(topic string, url ...string) contender {
	group := fmt.Sprint("peer-", topic, len(url))
	return contender{name: "Parallel Consumer", warmUp: javaWarmUp, group: group, command: append([]string{
		h.java, "-XX:+UseSerialGC", "-Xms2g", "-Xmx2g", "-Xmn1500m", "-cp", h.classpath, "Peer", h.broker, topic, group,
	}, url...)}
}

func (h *harness) self(mode string, args ...string) []string {
	return append([]string{filepath.Join(h.work, "bench"), mode, h.broker}, args...)
}
