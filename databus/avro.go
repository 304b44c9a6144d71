package databus

import (
	"encoding/binary"
	"fmt"

	"github.com/pushka/pushka/source"
)

// The body of a regular envelope is the Avro record {headers map<string>, payload bytes}.
// Avro's longs are the zigzag varints of encoding/binary.

func appendAvro(dst []byte, headers []source.Header, payload []byte) []byte {
	if len(headers) > 0 {
		dst = binary.AppendVarint(dst, int64(len(headers)))
	}
	for _, h := range headers {
		dst = appendSized(appendSized(dst, h.Key), h.Value)
	}
	return appendSized(append(dst, 0), payload) // an empty block ends the map
}

func appendSized[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// readAvro allocates for what it has read, never for what a count or length claims.
func readAvro(body []byte) (headers map[string]string, payload []byte, err error) {
	r, headers := avroReader{body: body}, map[string]string{}
	for count := r.blockCount(); count > 0; count = r.blockCount() {
		for ; count > 0 && r.err == nil; count-- {
			name := r.sized()
			headers[string(name)] = string(r.sized())
		}
	}
	if payload = r.sized(); r.err != nil {
		return nil, nil, r.err
	}
	return headers, payload, nil
}

// avroReader keeps its first error, and reads zeros from then on.
type avroReader struct {
	body []byte
	at   int
	err  error
}

func (r *avroReader) long() int64 {
	if r.err != nil {
		return 0
	}
	value, size := binary.Varint(r.body[r.at:])
	if size <= 0 {
		r.fail("a number is cut off or too long")
		return 0
	}
	r.at += size
	return value
}

func (r *avroReader) blockCount() uint64 {
	count := r.long()
	if count >= 0 {
		return uint64(count)
	}
	r.long() // a negative count is followed by the block's size in bytes
	return -uint64(count)
}

func (r *avroReader) sized() []byte {
	size := r.long()
	if size < 0 || size > int64(len(r.body)-r.at) {
		r.fail("a length is negative or runs past the end")
		return nil
	}
	start := r.at
	r.at += int(size)
	return r.body[start:r.at:r.at]
}

func (r *avroReader) fail(problem string) {
	r.err = fmt.Errorf("databus: the envelope is damaged at byte %d: %s", prefixSize+r.at, problem)
}
