package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pushka/pushka/internal/testkit/servers"
)

// otherBroker is a source other than Kafka.
type otherBroker struct {
	name      string
	server    func(servers.Options) (*servers.Server, error)
	queueType string // of RabbitMQ, whose queues are filled for each contender
	records   int
}

var otherBrokers = []otherBroker{
	{name: "NATS JetStream", server: servers.NATS, records: 1_200_000},
	{name: "Redis Streams", server: servers.Redis, records: 3_000_000},
	{name: "RabbitMQ, classic", server: servers.RabbitMQ, queueType: "classic", records: 150_000},
	{name: "RabbitMQ, quorum", server: servers.RabbitMQ, queueType: "quorum", records: 150_000},
}

// brokers runs the standard workload from each, beside its vendor's client with and without HTTP.
func (h *harness) brokers(ctx context.Context) error {
	heading("Other brokers", "Broker", "Round", "Entrant", "Records a second", "CPU µs each", "MB")
	for _, b := range otherBrokers {
		if !h.rows.MatchString(b.name) {
			continue
		}
		toPool, toBare, err := h.compareOn(ctx, b)
		if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		h.target(fmt.Sprintf("%s: to the pool %.2f; to no HTTP %.2f", b.name, toPool, toBare), median(toPool),
			median(toPool) >= 1.5 || median(toBare) >= 0.9, "1.5 of the pool, or 0.9 of no HTTP")
	}
	return nil
}

func (h *harness) compareOn(ctx context.Context, b otherBroker) (toPool, toBare []float64, err error) {
	folder, err := os.MkdirTemp(h.work, "server")
	if err != nil {
		return nil, nil, err
	}
	server, err := b.server(servers.Options{Dir: folder, Volatile: true})
	if err != nil {
		return nil, nil, err
	}
	if err := server.Start(ctx); err != nil {
		return nil, nil, err
	}
	defer server.Kill()
	address, client, name := servers.URL(server.Scheme, server.Address), server.Client, ""
	if b.queueType != "" {
		client = servers.RabbitMQClient{URL: address, QueueType: b.queueType}
	}
	for round := range h.rounds {
		var rates [3]float64
		for i := range rates {
			if name == "" || b.queueType != "" {
				if name, err = fillOther(ctx, client, b.records); err != nil {
					return nil, nil, err
				}
			}
			c := h.entrantsOn(address, name)[i]
			c.topic, c.records = topic{}, b.records
			r, err := h.measure(ctx, c)
			if err != nil {
				return nil, nil, err
			}
			fmt.Printf("| %s | %d | %s | %.0f | %.2f | %.0f |\n", b.name, round+1, c.name, r.rate, r.cpuMicrosEach(), r.peakMB)
			rates[i] = r.rate
		}
		toPool, toBare = append(toPool, rates[0]/rates[1]), append(toBare, rates[0]/rates[2])
	}
	return toPool, toBare, nil
}

func (h *harness) entrantsOn(address, name string) [3]contender {
	vendor := func(title, url string) contender {
		return contender{name: title, count: printed, warmUp: goWarmUp, start: func(ctx context.Context, group string) (*process, func(), error) {
			p, err := start(ctx, oneCore, filepath.Join(h.work, "bench"), "vendor", address, name, group, "0", url)
			return p, p.stop, err
		}}
	}
	return [...]contender{
		h.service(job{topic: topic{name: name}, flags: []string{"--brokers", address}, fields: object{"key": servers.KeyHeader}}),
		vendor("Its client and net/http", h.nginx.url),
		vendor("Its client, no HTTP", ""),
	}
}

func fillOther(ctx context.Context, client servers.Client, records int) (name string, err error) {
	const atOnce = 50_000
	name = newGroup()
	err = client.Create(ctx, name)
	for first := 0; first < records && err == nil; first += atOnce {
		messages := make([]servers.Message, min(atOnce, records-first))
		for i := range messages {
			r := standard.record(first + i)
			messages[i] = servers.Message{Key: string(r.Key), Value: r.Value}
		}
		err = client.Publish(ctx, name, messages)
	}
	return name, err
}
