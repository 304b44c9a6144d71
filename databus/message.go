// Package databus reads and writes the records of the OpenDXL Databus Java
// client, so that a Go service can stand on either side of a Java one.
//
//	c, err := pushka.NewTyped(cfg, databus.Decode, func(ctx context.Context, m *databus.Message) error {
//		return store(ctx, m.TenantGroup, m.Payload)
//	})
//
// It links no Kafka client: what [Encode] returns can go to any producer.
package databus

import (
	"strings"

	"github.com/pushka/pushka/source"
)

// Message is a Databus record without its envelope.
type Message struct {
	// Topic leaves out the tenant group; see [TopicName].
	Topic       string
	TenantGroup string
	// Key is the sharding key. Nil is no key.
	Key []byte
	// Headers are the user's. Names that start and end with "_" are Databus's own.
	Headers map[string]string
	// Payload is nil only for a tombstone. It may share Record's memory: do not change it.
	Payload []byte
	// Record is what was decoded, with its partition, offset and timestamp. Encoding ignores it.
	Record *source.Record
}

// Databus's own headers.
const (
	topicHeader       = "_TN_"
	tenantGroupHeader = "_TGN_"
	formatHeader      = "_MF_"
	bucketHeader      = "_BN_"
	objectHeader      = "_OB_"
)

// TopicName is the Kafka topic that holds a tenant group's part of a topic:
// "topic-group", or just the topic for a blank group.
func TopicName(topic, tenantGroup string) string {
	if isBlank(tenantGroup) {
		return topic
	}
	return topic + "-" + strings.TrimSpace(tenantGroup)
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
