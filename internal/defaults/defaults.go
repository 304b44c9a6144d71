// Package defaults holds the values that the library and the service share.
package defaults

import (
	"cmp"
	"time"
)

// A subscription's settings when it does not give them.
const (
	Concurrency      = 64
	CommitInterval   = 100 * time.Millisecond
	MaxUncommitted   = 10_000
	DrainTimeout     = 20 * time.Second
	MaxBufferedBytes = 64 << 20

	BatchRecords = 100
	BatchBytes   = 1 << 20
	BatchWait    = 10 * time.Millisecond

	minDelay = 100 * time.Millisecond
	maxDelay = time.Minute
)

// Limits, set far above real use.
const (
	MaxConcurrency = 1_000_000
	// MaxReplyBytes leaves room for a batch's framing under Kafka's default limit.
	MaxReplyBytes = 990_000
	// ProducerBufferBytes bounds the produced records that wait for an acknowledgement, as Java's buffer.memory does.
	ProducerBufferBytes = 32 << 20
	MaxDuration         = 7 * 24 * time.Hour
)

// Delays fills in a zero retry delay so that it does not contradict the other.
func Delays(least, most time.Duration) (time.Duration, time.Duration) {
	most = cmp.Or(most, max(maxDelay, least))
	return cmp.Or(least, min(minDelay, most)), most
}
