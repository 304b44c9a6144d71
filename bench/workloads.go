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
	rounds        = 3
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
	// A shared machine's speed drifts, so the contenders take turns and each ratio is of one round.
	var toPeer, toBaseline, toWrk, peerToBaseline, commits, single []float64
	peakMB := 0.0
	for round := 1; round <= rounds; round++ {
		fmt.Printf("\nOne request a record, %d in flight: round %d\n", inFlight, round)
		group := fmt.Sprint("standard-", round)
		results, err := h.compare(ctx, "requests/s", nginx.requests,
			h.peer("peer-"+group, standardTopic, nginx.url),
			h.service(group, standardTopic, nginx.url, inFlight, ""),
			contender{name: "franz-go and net/http", warmUp: goWarmUp, command: h.self("baseline", standardTopic, nginx.url)},
			contender{name: "wrk, with no Kafka", warmUp: goWarmUp, command: []string{"wrk", "-t1", fmt.Sprint("-c", inFlight), "-d60s", "-s", nginx.wrkScript, nginx.url}},
		)
		if err != nil {
			return err
		}
		peer, pushka, baseline, wrk := results[0], results[1], results[2], results[3]
		toPeer, toBaseline, toWrk = append(toPeer, pushka.rate/peer.rate), append(toBaseline, pushka.rate/baseline.rate), append(toWrk, pushka.rate/wrk.rate)
		peerToBaseline, commits = append(peerToBaseline, peer.rate/baseline.rate), append(commits, pushka.committed/pushka.rate)
		single, peakMB = append(single, pushka.rate), max(peakMB, pushka.peakMB)
	}
	h.atLeast("Pushka to Parallel Consumer", median(toPeer), 3)
	h.atLeast("Pushka to the baseline", median(toBaseline), 1.6)
	h.atLeast("Pushka to wrk", median(toWrk), 0.5)
	h.below("Pushka's peak memory, MB", peakMB, 100)
	h.atLeast("Pushka's commits to its requests", median(commits), 0.9)
	h.atLeast("Parallel Consumer to the baseline (its set-up)", median(peerToBaseline), 0.4)
	return h.batchesAndReplies(ctx, nginx, median(single))
}

// batchesAndReplies sets two other ways to send the standard topic beside the rate of single requests.
func (h *harness) batchesAndReplies(ctx context.Context, nginx *nginx, single float64) error {
	if err := h.fill(ctx, "replies", 8, 0); err != nil {
		return err
	}
	batches := h.service("batches", standardTopic, nginx.url+"batch", inFlight, `, "batch": {"maxRecords": 500}`)
	batches.name, batches.warmUp, batches.window = "Pushka, batches of 500", time.Second, h.window/2
	replies := h.service("replies", standardTopic, nginx.url+"reply", inFlight, `, "reply": {"topic": "replies"}`)
	replies.name = "Pushka, with reply"
	fmt.Println("\nBatches and replies")
	results, err := h.compare(ctx, "requests/s", nginx.requests, batches, replies)
	if err != nil {
		return err
	}
	h.atLeast("Batches of 500 to single requests", results[0].committed/single, 5)
	h.atLeast("With reply to without", results[1].rate/single, 0.5)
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
	results, err := h.compare(ctx, "slots busy", receiver.busySeconds, pushka, h.peer("peer-slots", topic, receiver.URL+"/"))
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
		own("Pushka, empty handler", "handler"), h.peer("peer-library", standardTopic),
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

func (h *harness) peer(group, topic string, url ...string) contender {
	return contender{name: "Parallel Consumer", warmUp: javaWarmUp, group: group, command: append([]string{
		h.java, "-XX:+UseSerialGC", "-Xms2g", "-Xmx2g", "-Xmn1500m", "-cp", h.classpath, "Peer", h.broker, topic, group,
	}, url...)}
}

func (h *harness) self(mode string, args ...string) []string {
	return append([]string{filepath.Join(h.work, "bench"), mode, h.broker}, args...)
}
