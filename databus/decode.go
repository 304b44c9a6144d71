package databus

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/pushka/pushka/source"
)

// A regular envelope is a magic byte, a big-endian version, and a body.
const (
	regularMagic = 0x00
	prefixSize   = 5

	legacyVersion = 0
	avroVersion   = 1
	rawVersion    = 99
)

// ErrTieredStorage is the error for a record that only points to its payload.
var ErrTieredStorage = errors.New("databus: the payload is in tiered storage (headers _BN_ and _OB_), which is not supported")

// Decode reads a record in any Databus format: regular, JSON, legacy or raw. A
// tombstone is a message with a nil Payload. Errors quote nothing of the record,
// so they are safe to log. Time and memory are linear in the record's size.
func Decode(r *source.Record) (*Message, error) {
	headers, payload, err := unwrap(r)
	if err != nil {
		return nil, err
	}
	_, hasBucket := headers[bucketHeader]
	if _, hasObject := headers[objectHeader]; hasBucket || hasObject {
		return nil, ErrTieredStorage
	}
	m := &Message{Topic: r.Topic, Key: r.Key, Headers: headers, Payload: payload, Record: r}
	if topic := headers[topicHeader]; !isBlank(topic) {
		m.Topic = topic
	}
	if group := headers[tenantGroupHeader]; !isBlank(group) {
		m.TenantGroup = group
	}
	delete(headers, topicHeader)
	delete(headers, tenantGroupHeader)
	delete(headers, formatHeader)
	return m, nil
}

// unwrap returns a new map of all headers, Databus's own among them.
func unwrap(r *source.Record) (headers map[string]string, payload []byte, err error) {
	switch {
	case slices.ContainsFunc(r.Headers, func(h source.Header) bool { return h.Key == formatHeader }):
		headers = make(map[string]string, len(r.Headers))
		for _, h := range r.Headers {
			headers[h.Key] = string(h.Value)
		}
		return headers, r.Value, nil
	case r.Value == nil:
		return map[string]string{}, nil, nil
	case len(r.Value) == 0:
		return nil, nil, errors.New("databus: the value is empty")
	case r.Value[0] == regularMagic:
		return readRegular(r.Topic, r.Value)
	case r.Value[0] == '{':
		return readLegacy(r.Topic, r.Value)
	}
	return map[string]string{}, r.Value, nil
}

func readRegular(kafkaTopic string, value []byte) (headers map[string]string, payload []byte, err error) {
	if len(value) < prefixSize {
		return nil, nil, errors.New("databus: the envelope ends inside its version")
	}
	switch body := value[prefixSize:]; binary.BigEndian.Uint32(value[1:]) {
	case avroVersion:
		return readAvro(body)
	case legacyVersion:
		return readLegacy(kafkaTopic, body)
	case rawVersion:
		return map[string]string{}, body, nil
	}
	return nil, nil, errors.New("databus: the envelope's version is not 0, 1 or 99; the value may be in another format that starts with a zero byte, such as Confluent's")
}
