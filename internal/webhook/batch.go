package webhook

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/subscription"
)

// replyBytesPerRecord is room for a record's id in a list of failures, beyond maxBodyBytes.
const replyBytesPerRecord = 128

var batchBodies = sync.Pool{New: func() any { return new([]byte) }}

// HandleBatch is a pushka.BatchHandler.
func (e *Endpoint) HandleBatch(ctx context.Context, records []*pushka.Record) error {
	body := batchBodies.Get().(*[]byte)
	defer batchBodies.Put(body)
	*body = appendBatch((*body)[:0], records, e.encoding)
	a := e.call(ctx, request{batch: records, body: *body, maxReply: maxBodyBytes + replyBytesPerRecord*len(records)})
	err := e.judge(a)
	switch {
	case a.status == http.StatusRequestEntityTooLarge && len(records) > 1:
		return pushka.ErrTooLarge
	case err != nil:
		return err
	}
	ids, err := failedIDs(a.body)
	if err != nil {
		return err
	}
	return FailedByID(records, ids)
}

func appendBatch(dst []byte, records []*pushka.Record, encoding subscription.Encoding) []byte {
	separator := byte('[')
	for _, r := range records {
		dst = r.AppendID(append(append(dst, separator), `{"id":"`...))
		dst, _ = jsontext.AppendQuote(append(dst, `","topic":`...), r.Topic)
		dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
		dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
		dst = strconv.AppendInt(append(dst, `,"timestamp":`...), r.Timestamp.UnixMilli(), 10)
		dst = strconv.AppendInt(append(dst, `,"attempt":`...), int64(r.Attempt), 10)
		dst = appendBytes(append(dst, `,"key`...), r.Key, encoding == subscription.Base64)
		dst = append(dst, `,"headers":[`...)
		for i, h := range r.Headers {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendBytes(append(dst, `{"key`...), append([]byte{}, h.Key...), false)
			dst = append(appendBytes(append(dst, `,"value`...), h.Value, false), '}')
		}
		switch dst = append(dst, `],"value`...); {
		case encoding != subscription.JSON || r.Value == nil:
			dst = appendBytes(dst, r.Value, encoding == subscription.Base64)
		case isEmbeddable(r.Value):
			dst = append(append(dst, `":`...), r.Value...)
		default:
			dst = appendBase64(append(dst, "Base64"...), r.Value)
		}
		dst, separator = append(dst, '}'), ','
	}
	return append(dst, ']')
}

// isEmbeddable says no to a JSON null, which would read as a tombstone.
func isEmbeddable(value jsontext.Value) bool {
	return value.Kind() != 'n' && value.IsValid(jsontext.AllowDuplicateNames(true))
}

// appendBytes ends a field's name, with "Base64" if text cannot hold the bytes, and appends them.
func appendBytes(dst, value []byte, alwaysBase64 bool) []byte {
	switch {
	case value == nil:
		return append(dst, `":null`...)
	case alwaysBase64:
		return appendBase64(dst, value)
	case !utf8.Valid(value):
		return appendBase64(append(dst, "Base64"...), value)
	}
	dst, _ = jsontext.AppendQuote(append(dst, `":`...), value)
	return dst
}

func appendBase64(dst, value []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, `":"`...), value), '"')
}

var (
	errBadList   = errors.New(`the reply is not of the form {"failed": [ids]}`)
	errUnknownID = errors.New("the reply names as failed an id that is not in the batch")
	errNamed     = errors.New("the receiver named it as failed")
)

// failedIDs takes any reply for a success but a JSON object that has "failed", or may have had.
func failedIDs(body []byte) ([]string, error) {
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); !bytes.HasPrefix(body, []byte("{")) {
		return nil, nil
	}
	var reply struct {
		Failed []string `json:"failed,case:ignore"`
	}
	if json.Unmarshal(body, &reply, jsontext.AllowInvalidUTF8(true)) != nil {
		return nil, errBadList
	}
	return reply.Failed, nil
}

// FailedByID is a batch's verdict if its receiver named these ids as failed.
func FailedByID(records []*pushka.Record, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	indexes, failed := make(map[string][]int, len(records)), pushka.Failed{}
	for i, r := range records {
		indexes[r.ID()] = append(indexes[r.ID()], i) // a redrive may have two letters of one record
	}
	for _, id := range ids {
		if indexes[id] == nil {
			return errUnknownID
		}
		for _, i := range indexes[id] {
			failed[i] = errNamed
		}
	}
	return failed
}
