package tracing_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/tracing"
)

func TestEachTryIsAChildOfTheRecordsSpanAndTheRecordStaysAsItWas(t *testing.T) {
	t.Parallel()
	const traceID, parentID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	headers := []pushka.Header{{Key: "Traceparent", Value: []byte("00-" + traceID + "-" + parentID + "-01")}, {Key: "other"}}
	record, failure := &pushka.Record{Topic: "orders", Headers: slices.Clone(headers)}, pushka.Permanent(errors.New("no"))
	recorder := tracetest.NewSpanRecorder()
	handle := tracing.Wrap(func(ctx context.Context, r *pushka.Record) error {
		span := trace.SpanContextFromContext(ctx)
		assert.Equal(t, []pushka.Header{{Key: "other"}, {Key: "traceparent", Value: []byte("00-" + span.TraceID().String() + "-" + span.SpanID().String() + "-01")}}, r.Headers)
		return failure
	}, sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)))

	for range 2 {
		assert.Same(t, failure, handle(t.Context(), record))
	}
	assert.Equal(t, headers, record.Headers)
	record.Headers[0].Value = []byte("malformed")
	assert.Same(t, failure, handle(t.Context(), record))

	spans := recorder.Ended()
	require.Len(t, spans, 3)
	for _, span := range spans[:2] {
		assert.Equal(t, traceID+parentID, span.SpanContext().TraceID().String()+span.Parent().SpanID().String())
		assert.Equal(t, sdk.Status{Code: codes.Error, Description: "no"}, span.Status())
	}
	assert.False(t, spans[2].Parent().IsValid())
}

func TestAnExcludedRecordIsNoFailure(t *testing.T) {
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	handle := tracing.Wrap(func(context.Context, *pushka.Record) error { return pushka.ErrExcluded }, sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)))
	assert.ErrorIs(t, handle(t.Context(), &pushka.Record{}), pushka.ErrExcluded)
	require.Len(t, recorder.Ended(), 1)
	assert.Equal(t, codes.Unset, recorder.Ended()[0].Status().Code)
}
