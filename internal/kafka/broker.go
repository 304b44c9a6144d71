package kafka

import (
	"context"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pushka/pushka/internal/contract"
)

// Broker implements contract.Broker.
type Broker struct {
	Cluster
	*Producer

	mu      sync.Mutex
	monitor *client // nil until the first Ping
}

// Broker does no I/O.
func (c Cluster) Broker() *Broker { return &Broker{Cluster: c, Producer: c.Producer()} }

// Source implements contract.Broker.
func (b *Broker) Source(sub contract.Subscription) (contract.Source, error) {
	return newSource(Config{b.Cluster, sub})
}

// Ping implements contract.Broker.
func (b *Broker) Ping(ctx context.Context) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.monitor == nil {
		if b.monitor, err = b.connect(); err != nil {
			return err
		}
	}
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	_, err = ask[*kmsg.MetadataResponse](ctx, b.monitor, b.monitor, req)
	return err
}

// Close implements contract.Broker.
func (b *Broker) Close() {
	b.Producer.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.monitor != nil {
		b.monitor.close()
	}
}

func (b *Broker) String() string { return strings.Join(b.Brokers, ",") }
