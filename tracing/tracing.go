// Package tracing makes an OpenTelemetry span of each call of a handler.
package tracing

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/pushka/pushka"
)

// Wrap returns a handler that calls handle within a span, which continues the
// trace in the record's W3C traceparent header if it has one. handle finds the
// span in its context, and in the traceparent of its own copy of the record.
// A span holds the record's place and any error's text, but no key or value. Its
// messaging.system is kafka, unless the attributes name another.
func Wrap(handle pushka.Handler, provider trace.TracerProvider, attributes ...attribute.KeyValue) pushka.Handler {
	tracer := provider.Tracer("github.com/pushka/pushka/tracing")
	var w3c propagation.TraceContext
	return func(ctx context.Context, r *pushka.Record) error {
		carried := headers(slices.Clone(r.Headers))
		ctx, span := tracer.Start(w3c.Extract(ctx, &carried), "process "+r.Topic,
			trace.WithSpanKind(trace.SpanKindConsumer),
			trace.WithAttributes(
				attribute.String("messaging.system", "kafka"),
				attribute.String("messaging.operation.name", "process"),
				attribute.String("messaging.operation.type", "process"),
				attribute.String("messaging.destination.name", r.Topic),
				attribute.String("messaging.destination.partition.id", strconv.Itoa(int(r.Partition))),
				attribute.Int64("messaging.kafka.offset", r.Offset),
				attribute.String("messaging.message.id", r.ID()),
				attribute.Int("pushka.attempt", r.Attempt),
			),
			trace.WithAttributes(attributes...))
		defer span.End()
		w3c.Inject(ctx, &carried)
		traced := *r
		traced.Headers = carried
		err := handle(ctx, &traced)
		if err != nil && !errors.Is(err, pushka.ErrExcluded) {
			span.SetStatus(codes.Error, strings.ToValidUTF8(err.Error(), "?"))
		}
		return err
	}
}

// headers is a propagation.TextMapCarrier. Of repeated headers the last counts, as in Kafka's clients.
type headers []pushka.Header

func (hs *headers) Get(key string) string {
	for _, h := range slices.Backward(*hs) {
		if strings.EqualFold(h.Key, key) {
			return string(h.Value)
		}
	}
	return ""
}

func (hs *headers) Set(key, value string) {
	others := slices.DeleteFunc(*hs, func(h pushka.Header) bool { return strings.EqualFold(h.Key, key) })
	others = append(others, pushka.Header{Key: key, Value: []byte(value)})
	*hs = others
}

func (hs *headers) Keys() (keys []string) {
	for _, h := range *hs {
		keys = append(keys, h.Key)
	}
	return keys
}
