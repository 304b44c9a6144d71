package rabbitmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/pushka/pushka/internal/lease"
	"github.com/pushka/pushka/internal/wait"
)

const (
	// stuckAfter is how long a full window may stay silent before another is opened beside it.
	stuckAfter = 100 * time.Millisecond
	// settled is how long a queue with nothing more to deliver gets for the last acknowledgements.
	settled = 250 * time.Millisecond
	// predecessorWait is how long the last owner's consumer may outlast its lock.
	predecessorWait = 2 * time.Second
	pollInterval    = 50 * time.Millisecond
)

// reader implements lease.Reader. A consumer's prefetch cannot be changed, so for
// another window it starts a new consumer. What the old one got stays with the channel.
type reader struct {
	*conn
	queue                        string
	channel                      *amqp.Channel
	closing                      chan *amqp.Error
	key                          lease.Key
	base                         int64 // a delivery's offset, less its tag
	lastingPrefix, passingPrefix string
	patience                     time.Duration // with a full window
	// fixed keeps to one consumer with the URL's prefetch. Only a classic queue puts a
	// returned message back in its place. A quorum queue lines them up as they return, so
	// they stay in order only if one consumer takes all that came back, and returns all.
	// And an auto-delete queue would not outlive its first consumer.
	fixed bool

	// These are the fetching goroutine's.
	consumer   string
	deliveries <-chan amqp.Delivery
	credit     int // its prefetch
	fresh      []lease.Message

	mu      sync.Mutex
	open    map[uint64]struct{} // the tags that are not acknowledged
	floor   uint64              // up to which none is open
	highest uint64
	since   uint64 // the present consumer's tags are above this
	window  int    // how many of them are open
}

// Read waits for the last owner's messages to be back in the queue, which they are once its consumer is gone.
func (c *conn) Read(ctx context.Context, claim lease.Claim) (lease.Reader, error) {
	for deadline := time.Now().Add(min(predecessorWait, c.lease/2)); claim.Exclusive && time.Now().Before(deadline); wait.Sleep(ctx, pollInterval) {
		if queue, err := c.inspect(ctx, claim.Topic); err != nil {
			return nil, err
		} else if queue.Consumers == 0 {
			break
		}
	}
	// The broker compares the arguments last, so one that differs means that the queue is not auto-delete.
	refused, err := c.declareClassic(ctx, claim.Topic)
	if err != nil && !refused {
		return nil, err
	}
	fixed := refused && (claim.Exclusive || !strings.Contains(err.Error(), "inequivalent arg 'x-"))
	r, err := c.newReader(ctx, claim, stuckAfter)
	r.fixed = fixed
	return r, err
}

func (c *conn) newReader(ctx context.Context, claim lease.Claim, patience time.Duration) (*reader, error) {
	r := &reader{
		conn: c, queue: claim.Topic, key: claim.Key, base: lease.FirstOffset(), patience: patience, open: map[uint64]struct{}{},
		lastingPrefix: claim.Digest(c.amqp.Config.Vhost) + "-", passingPrefix: claim.Digest(rand.Text()) + "-0-",
	}
	return r, c.within(ctx, func() (err error) {
		if r.channel, err = c.amqp.Channel(); err == nil {
			c.reader, r.closing = r, r.channel.NotifyClose(make(chan *amqp.Error, 1))
		}
		return err
	})
}

func (r *reader) Fetch(ctx context.Context, want lease.Want, add func([]lease.Message)) error {
	pass := func() {
		if len(r.fresh) > 0 {
			add(r.fresh)
			clear(r.fresh)
			r.fresh = r.fresh[:0]
		}
	}
	defer pass()
	prefetch := min(want.Window, math.MaxUint16)
	if r.fixed {
		prefetch = r.prefetch
	}
	if prefetch > 2*r.credit || prefetch < r.credit/4 {
		if err := r.consume(ctx, prefetch); err != nil {
			return err
		}
	}
	silence := time.NewTimer(lease.FetchWait)
	defer silence.Stop()
	for range want.More {
		var d amqp.Delivery
		var open bool
		select {
		case d, open = <-r.deliveries:
		default:
			if pass(); r.full() {
				silence.Reset(r.patience)
			}
			select {
			case d, open = <-r.deliveries:
			case <-silence.C:
				if r.full() {
					return r.consume(ctx, prefetch)
				}
				return nil
			}
		}
		if !open {
			return r.whyClosed()
		}
		r.take(&d)
	}
	return nil
}

func (r *reader) take(d *amqp.Delivery) {
	r.fresh = append(r.fresh, r.convert(d))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[d.DeliveryTag], r.highest = struct{}{}, d.DeliveryTag
	r.window++
}

// full reports whether only another window would bring more.
func (r *reader) full() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.window >= r.credit && !r.fixed
}

// consume replaces the consumer, and takes what the old one had been sent.
func (r *reader) consume(ctx context.Context, prefetch int) error {
	return r.within(ctx, func() (err error) {
		if r.consumer != "" {
			if err := r.channel.Cancel(r.consumer, false); err != nil {
				return err
			}
			for d := range r.deliveries {
				r.take(&d)
			}
		}
		r.mu.Lock()
		r.since, r.window = r.highest, 0
		r.mu.Unlock()
		r.consumer, r.credit = "pushka-"+rand.Text(), prefetch
		if err := r.channel.Qos(prefetch, 0, false); err != nil {
			return err
		}
		r.deliveries, err = r.channel.Consume(r.queue, r.consumer, false, false, false, false, nil)
		return err
	})
}

// close returns what is unacknowledged. A channel holds acknowledgements back while a
// quorum queue is busy, and drops them as it closes, so that queue must catch up first.
// A cancel is answered when it has, but sends the deliveries under way to the back of it.
func (r *reader) close(ctx context.Context) {
	if r.consumer != "" {
		if !r.fixed {
			_ = r.channel.Cancel(r.consumer, false) // like the close, it fails only if the channel has ended
		}
		for done := false; !done; {
			done = r.caughtUp() || ctx.Err() != nil
		}
	}
	_ = r.channel.Close()
}

// caughtUp reports whether the queue has made good every acknowledgement with a
// delivery, or has none to make. Its question follows what the channel has passed on.
func (r *reader) caughtUp() bool {
	for open := r.fixed; open && r.window < r.credit; {
		select {
		case _, delivered := <-r.deliveries:
			if !delivered {
				return true
			}
			r.window++
		case <-time.After(settled):
			open = false
		}
	}
	queue, err := r.channel.QueueDeclarePassive(r.queue, false, false, false, false, nil)
	return err != nil || !r.fixed || r.window >= r.credit || queue.Messages == 0
}

func (r *reader) whyClosed() error {
	select {
	case cause := <-r.closing:
		return fmt.Errorf("the channel has closed, and its records are back in the queue: %w", cmp.Or(cause, amqp.ErrClosed))
	default:
		return errors.New("the broker cancelled the consumer, as it does when a queue is deleted or a record is held too long")
	}
}

// Ack says in one word what is finished up to the oldest open tag, and the rest one by one.
func (r *reader) Ack(ctx context.Context, receipts []lease.Receipt) error {
	tags := make([]uint64, len(receipts))
	r.mu.Lock()
	for i, receipt := range receipts {
		if tags[i] = uint64(receipt.Offset - r.base); tags[i] > r.since {
			r.window--
		}
		delete(r.open, tags[i])
	}
	for ; r.floor < r.highest; r.floor++ {
		if _, open := r.open[r.floor+1]; open {
			break
		}
	}
	floor := r.floor
	r.mu.Unlock()

	slices.Sort(tags)
	covered, _ := slices.BinarySearch(tags, floor+1)
	return r.within(ctx, func() (err error) {
		for i := max(covered-1, 0); i < len(tags) && err == nil; i++ {
			err = r.channel.Ack(tags[i], i < covered)
		}
		return err
	})
}
