// Package property maps Java's consumer properties onto franz-go, for the
// library, the service and configuration files alike. Each property is
// honoured, or accepted as having no meaning here, or refused by name.
package property

import (
	"maps"
	"slices"
	"strings"

	"github.com/pushka/pushka/source"
)

// scope says who may set a property.
type scope uint8

const (
	// tuning is open to a subscription, and so to any caller of the service's API.
	tuning scope = iota
	// connection names an address, a credential or a file, and belongs to the
	// broker's configuration.
	connection
)

type row struct {
	scope scope
	apply setter // nil if the property has no meaning here
}

func table(s *Settings) map[string]row {
	rows := map[string]row{
		"bootstrap.servers":    {connection, list(&s.Brokers)},
		"group.id":             {connection, text(&s.Group)},
		"client.id":            {tuning, text(&s.ClientID)},
		"client.rack":          {tuning, text(&s.Rack)},
		"receive.buffer.bytes": {tuning, number(&s.ReceiveBuffer, -1)},
		"send.buffer.bytes":    {tuning, number(&s.SendBuffer, -1)},
		"metadata.max.age.ms":  {tuning, millis(&s.MetadataMaxAge, 100)},

		"group.instance.id":             {tuning, text(&s.InstanceID)},
		"group.protocol":                {tuning, oneOf(&s.ServerSideAssignor, map[string]bool{"classic": false, "consumer": true})},
		"group.remote.assignor":         {tuning, s.setRemoteAssignor},
		"partition.assignment.strategy": {tuning, s.setAssignors},
		"session.timeout.ms":            {tuning, millis(&s.SessionTimeout, 100)},
		"heartbeat.interval.ms":         {tuning, millis(&s.HeartbeatInterval, 10)},
		"max.poll.interval.ms":          {tuning, millis(&s.RebalanceTimeout, 1)},

		"isolation.level":           {tuning, oneOf(&s.ReadUncommitted, map[string]bool{"read_committed": false, "read_uncommitted": true})},
		"fetch.min.bytes":           {tuning, number(&s.FetchMinBytes, 0)},
		"fetch.max.bytes":           {tuning, number(&s.FetchMaxBytes, 0)},
		"fetch.max.wait.ms":         {tuning, millis(&s.FetchMaxWait, 0)},
		"max.partition.fetch.bytes": {tuning, number(&s.PartitionMaxBytes, 0)},
		"max.poll.records":          {tuning, number(&s.MaxPollRecords, 1)},

		"auto.offset.reset":       {tuning, oneOf(&s.Reset, map[string]source.Position{"earliest": source.Earliest, "latest": source.Latest, "none": None})},
		"enable.auto.commit":      {tuning, oneOf(&s.autoCommit, booleans)},
		"auto.commit.interval.ms": {tuning, millis(&s.CommitInterval, 0)},

		"request.timeout.ms":                 {tuning, millis(&s.RequestTimeout, 100)},
		"connections.max.idle.ms":            {tuning, millis(&s.IdleTimeout, -1)},
		"socket.connection.setup.timeout.ms": {tuning, millis(&s.DialTimeout, 1)},

		"allow.auto.create.topics": {tuning, only("false", "Pushka never creates a topic that it reads")},
		"exclude.internal.topics":  {tuning, only("true", "a pattern never matches Kafka's own topics; name one to read it")},
		"interceptor.classes":      {connection, only("", "Java interceptors cannot run in Go; wrap the handler instead")},
	}
	// These tune Java's own machinery, which has no counterpart here.
	for _, name := range []string{
		"key.deserializer", "value.deserializer", "key.serializer", "value.serializer", "check.crcs", "client.dns.lookup",
		"default.api.timeout.ms", "enable.metrics.push", "auto.include.jmx.reporter", "metric.reporters",
		"metrics.num.samples", "metrics.recording.level", "metrics.sample.window.ms", "metadata.recovery.strategy",
		"metadata.recovery.rebootstrap.trigger.ms", "reconnect.backoff.ms", "reconnect.backoff.max.ms", "retry.backoff.ms",
		"retry.backoff.max.ms", "socket.connection.setup.timeout.max.ms",
		// A client.properties is often shared with producers.
		"acks", "batch.size", "buffer.memory", "compression.type", "delivery.timeout.ms", "enable.idempotence", "linger.ms",
		"max.block.ms", "max.in.flight.requests.per.connection", "max.request.size", "retries",
	} {
		rows[name] = row{scope: tuning}
	}
	return rows
}

// Parse checks every property and returns their effect. Its error is a
// *source.FieldError, and never repeats the value of a secret.
func Parse(properties map[string]string) (*Settings, error) {
	s := defaults()
	rows := table(s)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		row, known := rows[name]
		if !known {
			return nil, unknown(name)
		}
		if row.apply == nil {
			continue
		}
		if err := row.apply(strings.TrimSpace(properties[name])); err != nil {
			return nil, source.Invalid(Field(name), "%v", err)
		}
	}
	return s, s.reconcile()
}

// CheckTuning refuses what a subscription may not set.
func CheckTuning(properties map[string]string) error {
	rows := table(defaults())
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if name == "group.id" {
			return source.Invalid(Field(name), "set the subscription's group instead")
		}
		if rows[name].scope == connection {
			return source.Invalid(Field(name), "addresses, credentials and files belong to the broker's configuration, not to a subscription")
		}
	}
	return nil
}

// Field is how errors name a property.
func Field(name string) string { return "kafka." + name }

func unknown(name string) error {
	return source.Invalid(Field(name), "not a Kafka property that Pushka knows; correct its spelling or remove it (docs/kafka.md lists them)")
}
