package databus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pushka/pushka/source"
)

// Encode writes m in the regular format, which every Databus client reads. A
// nil payload is written as an empty one. Produce the result's Topic, Key, Value
// and Headers; its Partition is -1, which leaves the choice to the producer.
func Encode(m *Message) (*source.Record, error) {
	r, headers, err := address(m)
	if err != nil {
		return nil, err
	}
	if !isBlank(m.TenantGroup) {
		headers = append(m.routingHeaders(), headers...)
	}
	r.Value = appendAvro(binary.BigEndian.AppendUint32([]byte{regularMagic}, avroVersion), headers, m.Payload)
	return r, nil
}

// EncodeJSON is [Encode] for the JSON format, which Java reads from 2.4.11 on.
// The value is the payload itself, neither copied nor checked, and the headers
// are Kafka headers. A nil payload makes a tombstone.
func EncodeJSON(m *Message) (*source.Record, error) {
	r, headers, err := address(m)
	if err != nil {
		return nil, err
	}
	r.Value = m.Payload
	r.Headers = slices.Concat(headers, m.routingHeaders(), []source.Header{header(formatHeader, "JSON")})
	return r, nil
}

// address checks m, and returns its record without a value, and its user
// headers, sorted so that a message always gives the same bytes.
func address(m *Message) (*source.Record, []source.Header, error) {
	if isBlank(m.Topic) {
		return nil, nil, errors.New("databus: the message has no topic")
	}
	var headers []source.Header
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if strings.HasPrefix(name, "_") && strings.HasSuffix(name, "_") {
			return nil, nil, fmt.Errorf("databus: header %q starts and ends with \"_\", as only Databus's own may; rename it", name)
		}
		headers = append(headers, header(name, m.Headers[name]))
	}
	return &source.Record{Topic: TopicName(m.Topic, m.TenantGroup), Partition: -1, Key: m.Key}, headers, nil
}

// routingHeaders let a reader tell the topic from the tenant group.
func (m *Message) routingHeaders() []source.Header {
	if isBlank(m.TenantGroup) {
		return []source.Header{header(topicHeader, m.Topic)}
	}
	return []source.Header{header(tenantGroupHeader, strings.TrimSpace(m.TenantGroup)), header(topicHeader, m.Topic)}
}

func header(name, value string) source.Header { return source.Header{Key: name, Value: []byte(value)} }
