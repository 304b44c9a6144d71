package lease

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pushka/pushka/internal/contract"
	"github.com/pushka/pushka/internal/defaults"
	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/source"
)

// broker implements contract.Broker.
type broker struct {
	line
	buffer contract.Buffer
}

// Open checks URLs of which the first has a [KindOf]. It reads their TLS files, and does no other I/O.
func Open(urls []string) (contract.Broker, error) {
	driver, addresses, err := parseAddresses(urls)
	if err != nil {
		return nil, err
	}
	return &broker{line: line{servers: servers{driver, addresses}}, buffer: contract.Buffer{Limit: defaults.ProducerBufferBytes}}, nil
}

// DeadLetterTopic is the default for a name, on a kind of broker that is linked in.
func DeadLetterTopic(kind, name string) string { return drivers[kind].DeadLetterTopic(name) }

func (b *broker) Ping(ctx context.Context) error {
	conn, err := b.get(ctx)
	if err != nil {
		return err
	}
	return b.ask(ctx, conn.Ping)
}

func (b *broker) Close() { b.close() }

func (b *broker) String() string {
	texts := make([]string, len(b.addresses))
	for i, address := range b.addresses {
		texts[i] = address.String()
	}
	return strings.Join(texts, ",")
}

func (b *broker) Produce(topic string, records []source.Record) ([]contract.Outcome, error) {
	if err := b.driver.CheckTopic("topic", topic); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(b.driver.OwnPrefixes, func(prefix string) bool { return strings.HasPrefix(topic, prefix) }) {
		return nil, fmt.Errorf("%w to %q, which is named like one of Pushka's own topics; choose another", contract.ErrWriteDenied, topic)
	}
	keyed, size := make([]source.Record, len(records)), int64(0)
	for i := range records {
		r := &records[i]
		if err := b.checkRecord(r); err != nil {
			return nil, err
		}
		keyed[i], size = source.Record{Value: r.Value, Headers: withKey(r.Headers, r.Key)}, size+int64(r.Size())
	}
	if err := b.buffer.Reserve(size); err != nil {
		return nil, err
	}
	defer b.buffer.Release(size)
	conn, err := b.get(context.Background())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), b.lease())
	defer cancel()
	return conn.Publish(ctx, topic, keyed)
}

func (b *broker) checkRecord(r *source.Record) error {
	for _, h := range r.Headers {
		if err := cmp.Or(
			refuse.Unless(!b.reserves(h) || strings.EqualFold(h.Key, b.driver.IDHeader), "headers", "%.60q is one that this broker would refuse, change or act on; rename it, or encode its value", h.Key),
			refuse.Unless(h.Value != nil, "headers", "%.60q is null, which only Kafka can hold", h.Key),
		); err != nil {
			return err
		}
	}
	return cmp.Or(
		refuse.Unless(r.Value != nil, "value", "is null, and only Kafka has tombstones"),
		refuse.Unless(r.Partition <= 0, "partition", "is %d, and this broker's topics have only partition 0", r.Partition))
}

func (s servers) reserves(h source.Header) bool {
	return OwnKey.names(h.Key) || s.driver.Reserves(h)
}
