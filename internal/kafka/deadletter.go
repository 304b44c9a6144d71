package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pushka/pushka/internal/dead"
	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/source"
)

const (
	defaultMessageBytes = 1<<20 + 12 // Kafka's max.message.bytes
	largestDeadLetter   = 96 << 20   // before compression; under a broker's limit on a request
)

// producerOptions leave it to the broker to say what is too large, and
// compress, because a record may have fitted its source topic only that way.
func producerOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(largestDeadLetter),
		kgo.ProducerBatchCompression(kgo.ZstdCompression(), kgo.GzipCompression()),
		// An idempotent producer numbers a purged topic's records from 0 again, and
		// the broker acknowledges what it takes for a repeat without writing it.
		kgo.DisableIdempotentWrite(),
	}
}

// DeadLetter implements contract.Partition.
func (p *partition) DeadLetter(ctx context.Context, r *source.Record, spent int, cause error) error {
	s, topic := p.session, p.session.cfg.DeadLetter.Topic
	if s.cfg.DeadLetter.Discard {
		return nil
	}
	err := s.writeDeadLetter(ctx, r, dead.New(r, s.cfg.Group, topic, spent, cause).Headers())
	if err != nil {
		err = fmt.Errorf("offset %d of %s cannot be written to dead-letter topic %q: %w", r.Offset, p, topic, err)
	}
	s.problems.Report("dead letters", err)
	return err
}

func (s *session) writeDeadLetter(ctx context.Context, r *source.Record, headers []source.Header) error {
	letter := &kgo.Record{Topic: s.cfg.DeadLetter.Topic, Key: r.Key, Value: r.Value, Headers: kafkaHeaders(headers)}
	if !s.deadTopicExists.Load() {
		if err := s.client.ensureDeadLetterTopic(ctx, letter.Topic, s.topics.Load()); err != nil {
			return err
		}
		s.deadTopicExists.Store(true)
	}
	err := s.client.write(ctx, letter)
	if isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, context.DeadlineExceeded) {
		s.deadTopicExists.Store(false)
		s.client.PurgeTopicsFromProducing(letter.Topic) // franz-go holds on to a deleted topic's ID
	}
	return explain(err)
}

// ensureDeadLetterTopic creates the topic unless it exists: with no expiry, and
// with room for the largest record of any source topic.
func (c *client) ensureDeadLetterTopic(ctx context.Context, topic string, sources *catalog) error {
	cat, err := c.describe(ctx, topic)
	if err != nil {
		return err
	}
	if err := cat.unusable[topic]; !errors.Is(err, errMissing) {
		return err
	}
	largest := defaultMessageBytes
	for name := range sources.topics {
		limit, _ := strconv.Atoi(c.topicConfig(ctx, name, "max.message.bytes")["max.message.bytes"])
		largest = max(largest, min(limit, largestDeadLetter))
	}
	err = c.createTopic(ctx, topic, map[string]string{
		"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "compression.type": "producer",
		"max.message.bytes": strconv.Itoa(largest + largest/8 + dead.Room), // an eighth for a worse compression
	})
	if has[*kerr.Error](err) {
		return refuse.Field("deadLetter.topic", "%q does not exist and cannot be created; create it, or name another: %v", topic, err)
	}
	return err
}
