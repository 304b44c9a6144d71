package webhook

import (
	"bytes"
	"context"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/defaults"
)

// HandleAndReply is a pushka.Replier. A response's body becomes a record under
// the request's key, and an empty one becomes none.
func (e *Endpoint) HandleAndReply(ctx context.Context, r *pushka.Record) ([]*pushka.Record, error) {
	a := e.call(ctx, request{record: r, maxReply: defaults.MaxReplyBytes})
	if err := e.judge(a); err != nil || len(a.body) == 0 {
		return nil, err
	}
	// The key is copied, since a reply may wait for longer than its record's memory is counted.
	reply := &pushka.Record{Key: bytes.Clone(r.Key), Value: a.body, Headers: []pushka.Header{{Key: "pushka-id", Value: r.AppendID(nil)}}}
	if a.contentType != "" {
		reply.Headers = append(reply.Headers, pushka.Header{Key: "content-type", Value: []byte(a.contentType)})
	}
	return []*pushka.Record{reply}, nil
}
