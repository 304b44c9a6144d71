package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const keys = 100_003

// order is the 110 bytes of JSON that each record holds.
type order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
	Note     string `json:"note"`
}

func orderJSON(n int) []byte {
	head := fmt.Appendf(make([]byte, 0, 110), `{"id":%d,"customer":"customer-%d","cents":%d,"note":"`, n, n%keys, n%9973)
	return append(append(head, strings.Repeat("x", 108-len(head))...), `"}`...)
}

func standardRecord(n int) *kgo.Record {
	return kgo.KeySliceRecord(fmt.Appendf(nil, "customer-%d", n%keys), orderJSON(n))
}

func (h *harness) fill(ctx context.Context, topic string, partitions int32, records int) error {
	return h.produce(ctx, topic, partitions, records, kgo.NoCompression(), standardRecord)
}

func (h *harness) produce(ctx context.Context, topic string, partitions int32, records int, codec kgo.CompressionCodec, record func(n int) *kgo.Record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(h.broker), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec))
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return err
	}
	produced := kgo.AbortingFirstErrPromise(client)
	for n := range records {
		client.Produce(ctx, record(n), produced.Promise())
	}
	if err := produced.Err(); err != nil {
		return err
	}
	return exec.CommandContext(ctx, "sync").Run() // or the first contender pays for writing it to disk
}

// committed is the sum of a group's offsets, or 0 for no group.
func (h *harness) committed(ctx context.Context, group string) (sample, error) {
	if group == "" {
		return sampleNow(0), nil
	}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(h.broker))
	if err != nil {
		return sample{}, err
	}
	defer admin.Close()
	offsets, err := admin.FetchOffsets(ctx, group)
	sum := 0.0
	offsets.Each(func(o kadm.OffsetResponse) { sum += float64(o.At) })
	return sampleNow(sum), err
}
